/* The trace reader, the replay and the reports. Each input is a trace file that the CLI can open.
 */
#include <string.h>
#include <zlib.h>

#include "fuzz.h"
#include "report/formats/format.h"
#include "report/history/history.h"
#include "report/info/info.h"
#include "report/maps/maps.h"
#include "report/timeline/timeline.h"
#include "trace/layout.h"
#include "trace_builder.h"

#define MAX_RECORD_BYTES 4096

struct unpacked {
	uint32_t kind;
	GByteArray *records;
};

static void clear_unpacked(void *chunk)
{
	g_byte_array_unref(((struct unpacked *)chunk)->records);
}

/* The chunks that inflate, whatever their checksums say. */
static GArray *unpack(const uint8_t *data, size_t size)
{
	GArray *chunks = g_array_new(FALSE, FALSE, sizeof(struct unpacked));
	struct chunk_header header;

	g_array_set_clear_func(chunks, clear_unpacked);
	for (size_t at = sizeof(struct file_header); at + sizeof(header) <= size;
	     at += header.stored_bytes) {
		uint8_t records[MAX_RECORD_BYTES];
		uLongf length = sizeof(records);
		struct unpacked chunk;

		memcpy(&header, data + at, sizeof(header));
		at += sizeof(header);
		if (uncompress(records, &length, data + at, size - at) != Z_OK)
			break;
		chunk.kind = header.kind;
		chunk.records = g_byte_array_append(g_byte_array_new(), records, length);
		g_array_append_val(chunks, chunk);
	}
	return chunks;
}

static GByteArray *pack(const GArray *chunks)
{
	struct file_header header = {TRACE_MAGIC, TRACE_VERSION};
	GByteArray *file = g_byte_array_append(g_byte_array_new(), (void *)&header, sizeof(header));

	for (guint i = 0; i < chunks->len; i++) {
		const struct unpacked *chunk = &g_array_index(chunks, struct unpacked, i);

		chunk_append(file, chunk->kind, i, chunk->records);
	}
	return file;
}

static void mutate_bytes(GByteArray *bytes, size_t limit)
{
	size_t size = MIN(bytes->len, limit);

	g_byte_array_set_size(bytes, limit);
	g_byte_array_set_size(bytes, LLVMFuzzerMutate(bytes->data, size, limit));
}

/* Mutates, repeats or retypes one record, and keeps the others in step. */
static void mutate_record(GByteArray *records, GRand *random)
{
	g_autoptr(GByteArray) old =
		g_byte_array_append(g_byte_array_new(), records->data, records->len);
	struct span chunk = {old->data, old->data + old->len, false}, fields;
	const uint8_t *target = old->data + g_rand_int_range(random, 0, (int)old->len);
	uint64_t type;

	g_byte_array_set_size(records, 0);
	for (const uint8_t *start = chunk.at; record_next(&chunk, &type, &fields);
	     start = chunk.at) {
		g_autoptr(GByteArray) copy =
			g_byte_array_append(g_byte_array_new(), fields.at, fields.end - fields.at);

		if (start <= target && target < chunk.at) {
			if (g_rand_boolean(random))
				record_append(records, type, copy->data, copy->len);
			if (g_rand_int_range(random, 0, 4) == 0)
				type = g_rand_int_range(random, 0, CHANGE_LOSS + 2);
			mutate_bytes(copy, copy->len + VARINT_MAX_BYTES);
		}
		record_append(records, type, copy->data, copy->len);
	}
}

static GByteArray *sample_trace(enum target_kind target)
{
	g_autoptr(Builder) builder = builder_create(target);

	build_everything(builder);
	return builder_bytes(builder);
}

/* Mostly it mutates inside the compression, and gives the result valid checksums. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(GArray) chunks = unpack(data, size);
	g_autoptr(GByteArray) file = NULL;
	int choice = g_rand_int_range(random, 0, 16);

	if (!choice)
		return LLVMFuzzerMutate(data, size, max_size);
	if (chunks->len > 2) {
		int index = g_rand_int_range(random, 0, (int)chunks->len);
		GByteArray *records = g_array_index(chunks, struct unpacked, index).records;

		if (choice < 4 || !records->len)
			mutate_bytes(records, MAX_RECORD_BYTES);
		else
			mutate_record(records, random);
		file = pack(chunks);
	} else {
		file = sample_trace(g_rand_boolean(random) ? TARGET_COMMAND : TARGET_ALL);
	}
	size = MIN(file->len, max_size);
	memcpy(data, file->data, size);
	return size;
}

/* Unless a kind's count is below 0, which no kernel gives, the rows add up to the RSS. */
static void check_sum(const struct result *result)
{
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		g_assert_true(result->total_by_kind[kind] >= result->totals_to.resident[kind]);
	for (guint i = 0; i < result->rows->len; i++)
		g_assert_true(g_array_index(result->rows, struct row, i).bytes > 0);
}

static void report_on(struct trace *trace, const struct selection *selection, unsigned choice,
		      FILE *out)
{
	struct query query = {.metric = choice % METRIC_COUNT, .by = choice / 8 % BY_COUNT};
	const struct report_format *format = report_formats;
	g_autoptr(Result) result = NULL;
	struct report report = {.trace = trace,
				.selection = selection,
				.selection_spec = &(struct selection_spec){0},
				.filter_spec = &(struct filter_spec){0},
				.query = &query};

	for (unsigned skip = choice / 64 % 8; skip && format[1].name; skip--)
		format++;
	query.per_process = format->per_process;
	report.result = result = query_run(trace, selection, &query, NULL);
	if (result && result->metric == METRIC_RESIDENT)
		check_sum(result);
	if (result)
		format->write(&report, out, NULL);
}

static void show_over_time(struct trace *trace, const struct selection *selection, unsigned choice,
			   FILE *out)
{
	struct history_query query = {
		{0}, trace_summary(trace)->last, choice & 1, 115 * PAGE_BYTES};
	uint64_t step = timeline_round_step(trace, selection, TIMELINE_CHART_STEPS);
	g_autoptr(Timeline) timeline = timeline_create(trace, selection, step, NULL);
	g_autoptr(Maps) maps =
		maps_create(trace, selection, selection_end(selection), choice & 1, NULL);

	(choice & 2 ? history_write_json : history_write_text)(trace, selection, &query, choice & 4,
							       out, NULL);
	if (timeline) {
		timeline_write_chart(timeline, out);
		timeline_write_table(timeline, out);
	}
	if (maps) {
		maps_write_text(maps, MAPS_EXTENDED, false, out, NULL);
		maps_write_json(maps, out, NULL);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct selection_spec specs[] = {{0}, {0}, {.comm = "app"}, {.pids = "102"}};
	static FILE *out;
	unsigned choice = crc32(0, data, size);
	g_autoptr(Trace) trace = trace_from_bytes(data, size, NULL);
	g_autoptr(Selection) selection =
		trace ? selection_create(trace, &specs[choice % G_N_ELEMENTS(specs)], NULL) : NULL;

	if (!out)
		out = fopen("/dev/null", "we");
	if (!selection)
		return 0;
	(choice & 4 ? info_write_json : info_write_text)(trace, selection, out, NULL);
	report_on(trace, selection, choice >> 3, out);
	show_over_time(trace, selection, choice >> 24, out);
	return 0;
}
