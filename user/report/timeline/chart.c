/* RSS over time as stacked bars of ASCII. A bar is the peak of its step, so no spike is lost. */
#include "report/timeline/writers.h"

#include <math.h>

#include "text/escape.h"
#include "text/units.h"

enum { HEIGHT = 8, LABEL_COLUMNS = 10, MARK_COLUMNS = 20 };

/* From the bottom up. */
static const struct {
	enum page_kind kind;
	char ink;
} layers[KIND_COUNT] = {{KIND_FILE, '.'}, {KIND_SHMEM, '+'}, {KIND_ANON, '#'}};

struct chart {
	const struct timeline *timeline;
	uint64_t first_time, last_time;
	unsigned steps, columns_per_step;
	const struct timeline_sample *bars[TIMELINE_CHART_STEPS];
	int64_t top; /* the peak of all */
};

/* A sample's peak lies before it, so one at a step's very end belongs to that step. */
static unsigned step_of(const struct chart *chart, uint64_t time)
{
	uint64_t step = time > chart->first_time
				? (time - chart->first_time - 1) / chart->timeline->every
				: 0;

	return MIN(step, TIMELINE_CHART_STEPS - 1);
}

static struct chart lay_out(const struct timeline *timeline)
{
	const struct timeline_sample *samples =
		&g_array_index(timeline->samples, struct timeline_sample, 0);
	guint count = timeline->samples->len, first = 0;
	struct chart chart = {.timeline = timeline, .last_time = samples[count - 1].time};

	/* Marks from the shell may come before the selected processes. */
	while (first + 1 < count && samples[first].cause != SAMPLE_STEP)
		first++;
	chart.first_time = samples[first].time;
	chart.steps = step_of(&chart, chart.last_time) + 1;
	chart.columns_per_step = TIMELINE_CHART_STEPS / chart.steps;
	for (guint i = first; i < count; i++) {
		const struct timeline_sample **bar = &chart.bars[step_of(&chart, samples[i].time)];

		if (!*bar || totals_rss(&samples[i].peak) > totals_rss(&(*bar)->peak))
			*bar = &samples[i];
		chart.top = MAX(chart.top, totals_rss(&samples[i].peak));
	}
	return chart;
}

/* A cell that is half full shows the layer that has most of it. The lowest shows any bar. */
static char ink_at(const struct chart *chart, const struct timeline_sample *bar, unsigned row)
{
	double cell = (double)chart->top / HEIGHT, bottom = row * cell, level = 0, most = 0;
	char ink = ' ';

	if (!bar || (row && (double)totals_rss(&bar->peak) < bottom + cell / 2))
		return ink;
	for (int i = 0; i < KIND_COUNT; i++) {
		double next = level + (double)bar->peak.resident[layers[i].kind];
		double share = fmin(next, bottom + cell) - fmax(level, bottom);

		if (share > most) {
			most = share;
			ink = layers[i].ink;
		}
		level = next;
	}
	return ink;
}

static void write_bars(const struct chart *chart, FILE *out)
{
	for (unsigned row = HEIGHT; row-- > 0;) {
		char line[TIMELINE_CHART_STEPS + 1] = "";
		bool has_label = (row + 1) % (HEIGHT / 2) == 0;

		for (unsigned column = 0; column < chart->steps * chart->columns_per_step; column++)
			line[column] =
				ink_at(chart, chart->bars[column / chart->columns_per_step], row);
		fprintf(out, "%*s |%s\n", LABEL_COLUMNS,
			has_label ? size_text(chart->top / HEIGHT * (row + 1)).text : "",
			g_strchomp(line));
	}
}

/* Puts a "^" on the axis for each mark and OOM kill, and below it those names that have room. */
static void write_axis(const struct chart *chart, FILE *out)
{
	const GArray *samples = chart->timeline->samples;
	unsigned width = chart->steps * chart->columns_per_step, taken = 0;
	g_autofree char *axis = g_strnfill(width, '-');
	g_autoptr(GString) names = g_string_new(NULL);
	struct short_text first = time_text(chart->timeline->trace, chart->first_time);

	for (guint i = 0; i < samples->len; i++) {
		const struct timeline_sample *sample =
			&g_array_index(samples, struct timeline_sample, i);
		unsigned column = (step_of(chart, sample->time) + 1) * chart->columns_per_step - 1;

		if (!sample->mark && sample->cause != SAMPLE_OOM)
			continue;
		axis[column] = '^';
		if (column < taken)
			continue;
		g_string_append_printf(names, "%*s", (int)(column - g_utf8_strlen(names->str, -1)),
				       "");
		append_fitted(names, sample->mark ? sample->mark->reference : "oom", MARK_COLUMNS,
			      FALSE);
		taken = g_utf8_strlen(names->str, -1) + 1;
	}
	fprintf(out, "%*s +%s\n", LABEL_COLUMNS, "0", axis);
	if (names->len)
		fprintf(out, "%*s  %s\n", LABEL_COLUMNS, "", names->str);
	fprintf(out, "%*s  %s%*s\n", LABEL_COLUMNS, "", first.text,
		(int)(width - strlen(first.text)),
		time_text(chart->timeline->trace, chart->last_time).text);
}

void timeline_write_chart(const struct timeline *timeline, FILE *out)
{
	struct chart chart = lay_out(timeline);

	fprintf(out, "RSS, at its peak in each %s:  # anon  + shmem  . file\n",
		duration_text(timeline->every).text);
	write_bars(&chart, out);
	write_axis(&chart, out);
}
