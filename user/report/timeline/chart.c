/* Memory over time as stacked bars of ASCII. A bar is its step's peak, so no spike is lost. */
#include "report/timeline/writers.h"

#include <math.h>

#include "report/measure_text.h"
#include "text/escape.h"
#include "text/units.h"

enum { HEIGHT = 8, LABEL_COLUMNS = 10, MARK_COLUMNS = 20, TEXT_COLUMNS = 99 };

/* From the bottom up: what is in RAM of each kind, and then what is in swap. */
enum { LAYERS = KIND_COUNT + 1 };
static const enum page_kind layer_kinds[KIND_COUNT] = {KIND_FILE, KIND_SHMEM, KIND_ANON};
static const char inks[LAYERS] = {'.', '+', '#', '~'};

struct chart {
	const struct timeline *timeline;
	uint64_t first_time, last_time;
	unsigned steps, columns_per_step;
	const struct timeline_sample *bars[TIMELINE_CHART_STEPS];
	int64_t top; /* the peak of all */
};

static int64_t height_of(const struct chart *chart, const struct timeline_sample *bar)
{
	return totals_size(&bar->peak, chart->timeline->measure);
}

static int64_t layer_of(const struct chart *chart, const struct timeline_sample *bar, int layer)
{
	enum measure measure = chart->timeline->measure;

	if (layer < KIND_COUNT)
		return totals_of_kind(&bar->peak, layer_kinds[layer], measure & MEASURE_ONCE);
	return measure & MEASURE_SWAP ? totals_swapped(&bar->peak, measure) : 0;
}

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

		if (!*bar || height_of(&chart, &samples[i]) > height_of(&chart, *bar))
			*bar = &samples[i];
		chart.top = MAX(chart.top, height_of(&chart, &samples[i]));
	}
	return chart;
}

/* A cell that is half full shows the layer that has most of it. The lowest shows any bar. */
static char ink_at(const struct chart *chart, const struct timeline_sample *bar, unsigned row)
{
	double cell = (double)chart->top / HEIGHT, bottom = row * cell, level = 0, most = 0;
	char ink = ' ';

	if (!bar || (row && (double)height_of(chart, bar) < bottom + cell / 2))
		return ink;
	for (int i = 0; i < LAYERS; i++) {
		double next = level + (double)layer_of(chart, bar, i);
		double share = fmin(next, bottom + cell) - fmax(level, bottom);

		if (share > most) {
			most = share;
			ink = inks[i];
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
	const char *name = measure_name(timeline->measure);

	fprintf(out, "%c%s, at its peak in each %s:  %s# anon  + shmem  . file\n",
		g_ascii_toupper(*name), name + 1, duration_text(timeline->every).text,
		timeline->measure & MEASURE_SWAP ? "~ swap  " : "");
	write_bars(&chart, out);
	write_axis(&chart, out);
}

void timeline_write_peak(const struct timeline *timeline, const struct timeline_peak *peak,
			 FILE *out)
{
	g_autofree char *counted = measure_line(timeline->measure, &peak->totals, peak->spaces);
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "Peak %s, at %s: %s\n", measure_name(timeline->measure),
			time_text(timeline->trace, peak->time).text,
			size_text(totals_size(&peak->totals, timeline->measure)).text);
	append_wrapped(text, counted, TEXT_COLUMNS);
	if (peak->copies.bytes) {
		g_autofree char *cause = copies_sentence(timeline->trace, &peak->copies);

		append_wrapped(text, cause, TEXT_COLUMNS);
	}
	fprintf(out, "%s\n", text->str);
}
