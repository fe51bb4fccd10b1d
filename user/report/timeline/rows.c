/* A timeline's samples as a table, CSV or JSON. */
#include "report/timeline/writers.h"

#include <inttypes.h>

#include "report/cgroups/json.h"
#include "report/services/words.h"
#include "text/escape.h"
#include "text/units.h"

enum { SIZE_COUNT = 10 };

static const struct {
	const char *heading, *field;
} size_columns[SIZE_COUNT] = {
	{"RSS", "rss_bytes"},	    {"ANON", "anon_bytes"}, {"FILE", "file_bytes"},
	{"SHMEM", "shmem_bytes"},   {"SWAP", "swap_bytes"}, {"VIRT", "virt_bytes"},
	{"DATA", "data_bytes"},	    {"CODE", "code_bytes"}, {"SHR", "shr_bytes"},
	{"PEAK", "peak_rss_bytes"},
};

static const struct {
	const char *field;
	enum figure figure;
} cgroup_columns[] = {
	{"cgroup_current", FIGURE_CURRENT}, {"cgroup_anon", FIGURE_ANON},
	{"cgroup_file", FIGURE_FILE},	    {"cgroup_shmem", FIGURE_SHMEM},
	{"cgroup_kernel", FIGURE_KERNEL},   {"cgroup_limit", FIGURE_LIMIT},
};

static const char *const cause_names[] = {
	[SAMPLE_STEP] = "step", [SAMPLE_MARK] = "mark", [SAMPLE_OOM] = "oom", [SAMPLE_END] = "end"};

/* In the order of size_columns. */
struct sizes {
	int64_t bytes[SIZE_COUNT];
};

static struct sizes sizes_of(const struct timeline_sample *sample)
{
	const struct totals *totals = &sample->totals;

	return (struct sizes){{totals_rss(totals), totals->resident[KIND_ANON],
			       totals->resident[KIND_FILE], totals->resident[KIND_SHMEM],
			       totals->swap, sample->virt, sample->data, sample->code,
			       totals->resident[KIND_FILE] + totals->resident[KIND_SHMEM],
			       totals_rss(&sample->peak)}};
}

static const struct timeline_sample *sample_at(const struct timeline *timeline, guint index)
{
	return &g_array_index(timeline->samples, struct timeline_sample, index);
}

/* The table starts with a column more for a measure other than RSS, and PEAK is then by that. */
static struct sizes table_sizes(const struct timeline *timeline, guint index)
{
	const struct timeline_sample *sample = sample_at(timeline, index);
	struct sizes sizes = sizes_of(sample);

	sizes.bytes[SIZE_COUNT - 1] = totals_size(&sample->peak, timeline->measure);
	return sizes;
}

static void measure_columns(const struct timeline *timeline, int widths[SIZE_COUNT])
{
	for (int column = 0; column < SIZE_COUNT; column++)
		widths[column] = (int)strlen(size_columns[column].heading);
	for (guint i = 0; i < timeline->samples->len; i++) {
		struct sizes sizes = table_sizes(timeline, i);

		for (int column = 0; column < SIZE_COUNT; column++) {
			int width = snprintf(NULL, 0, "%" PRId64, sizes.bytes[column] / 1024);

			widths[column] = MAX(widths[column], width);
		}
	}
}

static void write_table_row(const struct timeline *timeline, guint index,
			    const int widths[SIZE_COUNT], FILE *out)
{
	const struct timeline_sample *sample = sample_at(timeline, index);
	struct sizes sizes = table_sizes(timeline, index);

	fprintf(out, "%11.6f", (double)sample->time / NS_PER_SECOND);
	if (timeline->measure)
		fprintf(out, "  %9" PRId64, totals_size(&sample->totals, timeline->measure) / 1024);
	for (int column = 0; column < SIZE_COUNT; column++)
		fprintf(out, "  %*" PRId64, widths[column], sizes.bytes[column] / 1024);
	if (sample->cause != SAMPLE_STEP) {
		g_autofree char *event = plain_text(sample->mark ? sample->mark->reference
								 : cause_names[sample->cause]);

		fprintf(out, "  %s", event);
	}
	fputc('\n', out);
}

void timeline_write_table(const struct timeline *timeline, FILE *out)
{
	const char *heading = measure_heading(timeline->measure);
	int widths[SIZE_COUNT];
	uint32_t most_spaces = 0;

	measure_columns(timeline, widths);
	fprintf(out, "%11s", "SECONDS");
	if (timeline->measure)
		fprintf(out, "  %9s", heading);
	for (int column = 0; column < SIZE_COUNT; column++)
		fprintf(out, "  %*s", widths[column], size_columns[column].heading);
	fputc('\n', out);
	for (guint i = 0; i < timeline->samples->len; i++) {
		write_table_row(timeline, i, widths, out);
		most_spaces = MAX(most_spaces, sample_at(timeline, i)->spaces);
	}
	fprintf(out, "Sizes are in KiB. PEAK is the highest %s since the row before.\n", heading);
	if (most_spaces > 1)
		fprintf(out, "%s are sums over up to %u processes: a shared page counts in each.\n",
			timeline->measure & MEASURE_ONCE ? "The others" : "These", most_spaces);
}

static size_t cgroup_column_count(const struct cgroups *cgroups)
{
	return cgroups->main ? G_N_ELEMENTS(cgroup_columns) : 0;
}

/* Negative where there is no reading yet, or no limit. */
static int64_t cgroup_figure(const struct cgroups *cgroups, const struct timeline_sample *sample,
			     size_t column)
{
	const struct cgroup_reading *reading = reading_near(cgroups->main, sample->time);
	enum figure figure = cgroup_columns[column].figure;

	if (!reading)
		return -1;
	return figure == FIGURE_LIMIT ? reading->limit : reading->figures[figure];
}

void timeline_write_csv(const struct timeline *timeline, const struct cgroups *cgroups, FILE *out)
{
	g_autoptr(GString) name = g_string_new(NULL);

	fputs("time", out);
	for (int column = 0; column < SIZE_COUNT; column++)
		fprintf(out, ",%s", size_columns[column].field);
	fputs(",processes,event,mark", out);
	for (size_t column = 0; column < cgroup_column_count(cgroups); column++)
		fprintf(out, ",%s", cgroup_columns[column].field);
	fputc('\n', out);
	for (guint i = 0; i < timeline->samples->len; i++) {
		const struct timeline_sample *sample = sample_at(timeline, i);
		struct sizes sizes = sizes_of(sample);

		fputs(seconds_text(sample->time).text, out);
		for (int column = 0; column < SIZE_COUNT; column++)
			fprintf(out, ",%" PRId64, sizes.bytes[column]);
		append_csv_field(g_string_truncate(name, 0),
				 sample->mark ? sample->mark->name : "");
		fprintf(out, ",%u,%s,%s", sample->spaces, cause_names[sample->cause], name->str);
		for (size_t column = 0; column < cgroup_column_count(cgroups); column++) {
			int64_t bytes = cgroup_figure(cgroups, sample, column);

			fputc(',', out);
			if (bytes >= 0)
				fprintf(out, "%" PRId64, bytes);
		}
		fputc('\n', out);
	}
}

void timeline_write_json(const struct timeline *timeline, const struct cgroups *cgroups, FILE *out)
{
	struct json json = {.out = out};

	json_begin_document(&json, timeline->trace);
	json_seconds(&json, "every", timeline->every);
	if (cgroups->main)
		json_string(&json, "cgroup", cgroups->main->path);
	json_begin_array(&json, "samples");
	for (guint i = 0; i < timeline->samples->len; i++) {
		const struct timeline_sample *sample = sample_at(timeline, i);
		struct sizes sizes = sizes_of(sample);

		json_begin_object(&json, NULL);
		json_seconds(&json, "time", sample->time);
		for (int column = 0; column < SIZE_COUNT; column++)
			json_int(&json, size_columns[column].field, sizes.bytes[column]);
		json_int(&json, "processes", sample->spaces);
		json_string(&json, "event", cause_names[sample->cause]);
		json_string(&json, "mark", sample->mark ? sample->mark->name : NULL);
		for (size_t column = 0; column < cgroup_column_count(cgroups); column++)
			json_size_or_null(&json, cgroup_columns[column].field,
					  cgroup_figure(cgroups, sample, column));
		json_int(&json, "footprint_bytes", totals_size(&sample->totals, MEASURE_SWAP));
		json_int(&json, "proportional_bytes", totals_size(&sample->totals, MEASURE_ONCE));
		json_int(&json, "real_bytes", totals_size(&sample->totals, MEASURE_REAL));
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}
