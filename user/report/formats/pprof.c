/* The pprof format: a gzipped Profile message. The field numbers are those of its profile.proto. */
#include "report/formats/pprof.h"

#include <zlib.h>

#include "containers/interner.h"
#include "query/call_sites.h"
#include "query/caveats.h"
#include "report/encode/protobuf.h"
#include "report/fleet/labels.h"
#include "report/formats/format.h"
#include "text/error.h"
#include "text/escape.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING_TABLE,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE,
};
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILENAME = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILENAMES,
	MAPPING_HAS_LINE_NUMBERS,
	MAPPING_HAS_INLINE_FRAMES,
};
enum { SAMPLE_LOCATION_ID = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STR };
enum { LOCATION_ID = 1, LOCATION_MAPPING_ID, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION_ID = 1, LINE_LINE };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILENAME = 4 };

enum column { COLUMN_INUSE, COLUMN_ALLOC, COLUMN_COUNT };
static const char *const column_names[COLUMN_COUNT] = {"inuse_space", "alloc_space"};

struct profile {
	const struct trace *trace;
	bool is_served; /* it has one column, no addresses, and labels for cgroups */
	GString *message;
	struct interner *strings, *functions, *locations;
	struct interner *modules; /* each with an address above all its locations */
};

static uint32_t string_index(struct profile *profile, const char *text)
{
	g_autofree char *plain = profile->is_served ? fleet_text(text) : plain_text(text);

	return interner_add(profile->strings, plain, NULL);
}

static uint32_t function_id(struct profile *profile, const struct trace_line *line)
{
	uint32_t key[] = {string_index(profile, line->function), string_index(profile, line->file)};
	bool is_new;
	uint32_t id = 1 + interner_add(profile->functions, key, &is_new);

	if (is_new) {
		g_autoptr(GString) function = g_string_new(NULL);

		protobuf_put_integer(function, FUNCTION_ID, id);
		protobuf_put_integer(function, FUNCTION_NAME, key[0]);
		protobuf_put_integer(function, FUNCTION_FILENAME, key[1]);
		protobuf_put_nested(profile->message, PROFILE_FUNCTION, function);
	}
	return id;
}

static uint32_t mapping_id(struct profile *profile, const struct trace_location *code)
{
	uint32_t index;
	uint64_t *limit;

	if (!code->module)
		return 0;
	index = interner_add(profile->modules, &code->module, NULL);
	limit = interner_value(profile->modules, index);
	*limit = MAX(*limit, (code->address / PAGE_BYTES + 1) * PAGE_BYTES);
	return 1 + index;
}

static void put_location(struct profile *profile, uint32_t id, const struct trace_location *code)
{
	g_autoptr(GString) location = g_string_new(NULL);
	g_autoptr(GString) line = g_string_new(NULL);

	protobuf_put_integer(location, LOCATION_ID, id);
	protobuf_put_integer(location, LOCATION_MAPPING_ID, mapping_id(profile, code));
	protobuf_put_integer(location, LOCATION_ADDRESS, code->address);
	for (size_t i = 0; i < code->line_count; i++) {
		protobuf_put_integer(line, LINE_FUNCTION_ID, function_id(profile, &code->lines[i]));
		protobuf_put_integer(line, LINE_LINE, code->lines[i].line);
		protobuf_put_nested(location, LOCATION_LINE, line);
	}
	protobuf_put_nested(profile->message, PROFILE_LOCATION, location);
}

static uint32_t location_id(struct profile *profile, const struct frame *own)
{
	/* Its name would be its address in the process. */
	bool is_hidden = profile->is_served && own->kind == FRAME_JIT && !own->has_symbol;
	struct frame label = label_frame(NAMELESS_JIT_LABEL);
	const struct frame *frame = is_hidden ? &label : own;
	uint32_t key[] = {frame->location,
			  frame->location ? frame->is_stub : string_index(profile, frame->name)};
	bool is_new;
	uint32_t id = 1 + interner_add(profile->locations, key, &is_new);

	if (is_new) {
		/* pprof merges functions by name, and every script has a "<module>". */
		g_autofree char *name =
			frame_title(frame, *frame->name == '<' ? frame_file_name(frame) : "");
		struct trace_line line = {name, frame->file, frame->line};
		struct trace_location code = {.lines = &line, .line_count = 1};

		if (frame->location && !frame->language)
			code = trace_location(profile->trace, frame->location);
		if (profile->is_served)
			code.address = 0;
		put_location(profile, id, &code);
	}
	return id;
}

/* Labels and value types are both a pair of strings. */
static void put_string_pair(struct profile *profile, GString *message, unsigned field,
			    const char *first, const char *second)
{
	g_autoptr(GString) pair = g_string_new(NULL);

	protobuf_put_integer(pair, LABEL_KEY, string_index(profile, first));
	protobuf_put_integer(pair, LABEL_STR, string_index(profile, second));
	protobuf_put_nested(message, field, pair);
}

static void put_labels(struct profile *profile, GString *sample, const struct row *row)
{
	if (row->process)
		put_string_pair(profile, sample, SAMPLE_LABEL, "pid", row->process->pid_text);
	put_string_pair(profile, sample, SAMPLE_LABEL, "comm", row->comm);
	put_string_pair(profile, sample, SAMPLE_LABEL, "kind", kind_names[row->kind]);
	if (profile->is_served && row->process) {
		g_auto(GStrv) labels = cgroup_labels(row->process->latest->cgroup);

		for (char **label = labels; *label; label += 2)
			put_string_pair(profile, sample, SAMPLE_LABEL, label[0], label[1]);
	}
}

static void put_sample(struct profile *profile, const struct row *row, enum column column)
{
	g_autoptr(GArray) frames = frames_of(profile->trace, row->stack, row->leaf);
	g_autoptr(GString) sample = g_string_new(NULL);
	g_autoptr(GString) list = g_string_new(NULL);

	for (guint i = frames->len; i--;) {
		const struct frame *frame = &g_array_index(frames, struct frame, i);

		if (!frame->inlined)
			append_varint(list, location_id(profile, frame));
	}
	protobuf_put_nested(sample, SAMPLE_LOCATION_ID, list);
	for (enum column each = 0; each < (profile->is_served ? 1 : COLUMN_COUNT); each++)
		append_varint(list, each == column ? row->bytes : 0);
	protobuf_put_nested(sample, SAMPLE_VALUE, list);
	put_labels(profile, sample, row);
	protobuf_put_nested(profile->message, PROFILE_SAMPLE, sample);
}

static void put_column(struct profile *profile, enum column column, const GArray *rows)
{
	put_string_pair(profile, profile->message, PROFILE_SAMPLE_TYPE, column_names[column],
			"bytes");
	for (guint i = 0; i < rows->len; i++) {
		const struct row *row = &g_array_index(rows, struct row, i);

		if (row->bytes)
			put_sample(profile, row, column);
	}
}

/* Addresses are each module's own, so every mapping starts at 0. */
static void put_mappings(struct profile *profile)
{
	g_autoptr(GString) mapping = g_string_new(NULL);

	for (uint32_t i = 0; i < interner_count(profile->modules); i++) {
		const uint32_t *id = interner_key(profile->modules, i);
		struct trace_module module = trace_module(profile->trace, *id);

		protobuf_put_integer(mapping, MAPPING_ID, 1 + i);
		protobuf_put_integer(mapping, MAPPING_LIMIT,
				     *(uint64_t *)interner_value(profile->modules, i));
		protobuf_put_integer(mapping, MAPPING_FILENAME, string_index(profile, module.path));
		protobuf_put_integer(mapping, MAPPING_BUILD_ID,
				     string_index(profile, module.build_id));
		/* Without these, pprof would look for the binary and name its addresses anew. */
		for (unsigned has = MAPPING_HAS_FUNCTIONS; has <= MAPPING_HAS_INLINE_FRAMES; has++)
			protobuf_put_integer(mapping, has, true);
		protobuf_put_nested(profile->message, PROFILE_MAPPING, mapping);
	}
}

static void put_description(struct profile *profile, const struct result *result, const char *title)
{
	g_autoptr(GPtrArray) caveats = caveats_of(profile->trace, result);
	GString *message = profile->message;

	protobuf_put_integer(message, PROFILE_TIME_NANOS,
			     trace_summary(profile->trace)->header.wall_time + result->from.time);
	protobuf_put_integer(message, PROFILE_DURATION_NANOS, result->to.time - result->from.time);
	put_string_pair(profile, message, PROFILE_PERIOD_TYPE, "space", "bytes");
	protobuf_put_integer(message, PROFILE_PERIOD, PAGE_BYTES);
	protobuf_put_integer(message, PROFILE_COMMENT, string_index(profile, title));
	for (guint i = 0; i < caveats->len; i++)
		protobuf_put_integer(message, PROFILE_COMMENT,
				     string_index(profile, caveats->pdata[i]));
	protobuf_put_integer(message, PROFILE_DEFAULT_SAMPLE_TYPE,
			     string_index(profile, column_names[COLUMN_INUSE]));
}

static void put_strings(struct profile *profile)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t i = 0; i < interner_count(profile->strings); i++)
		protobuf_put_nested(profile->message, PROFILE_STRING_TABLE,
				    g_string_assign(text, interner_key(profile->strings, i)));
}

/* One that is served has no `faulted`. */
static GString *encode(const struct result *result, const char *title, const GArray *resident,
		       const GArray *faulted)
{
	struct profile profile = {
		.trace = result->trace,
		.is_served = !faulted,
		.message = g_string_new(NULL),
		.strings = interner_create(0, 0),
		.functions = interner_create(2 * sizeof(uint32_t), 0),
		.locations = interner_create(2 * sizeof(uint32_t), 0),
		.modules = interner_create(sizeof(uint32_t), sizeof(uint64_t)),
	};

	string_index(&profile, ""); /* must come first */
	put_column(&profile, COLUMN_INUSE, resident);
	if (faulted)
		put_column(&profile, COLUMN_ALLOC, faulted);
	put_mappings(&profile);
	put_description(&profile, result, title);
	put_strings(&profile);
	interner_destroy(profile.strings);
	interner_destroy(profile.functions);
	interner_destroy(profile.locations);
	interner_destroy(profile.modules);
	return profile.message;
}

GString *pprof_encode_served(const struct result *result, const GArray *rows)
{
	return encode(result, "resident now", rows, NULL);
}

bool pprof_compress(const GString *content, FILE *out, GError **error)
{
	enum { GZIP_WRAPPER = 16, DEFAULT_MEMORY_LEVEL = 8 };
	z_stream stream = {.next_in = (Bytef *)content->str, .avail_in = content->len};
	int status =
		deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
			     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	Bytef buffer[BUFSIZ];

	while (status == Z_OK) {
		stream.next_out = buffer;
		stream.avail_out = sizeof(buffer);
		status = deflate(&stream, Z_FINISH);
		fwrite(buffer, 1, sizeof(buffer) - stream.avail_out, out);
	}
	deflateEnd(&stream);
	return status == Z_STREAM_END ||
	       report_fail(error, "cannot compress the profile: %s.", zError(status));
}

/* What was made resident in the report's window, or from the start up to its instant. */
void *pprof_observe(const struct report *report, struct replay *replay, GError **error)
{
	struct query query = *report->query;

	query.metric = METRIC_FAULTED;
	if (query.by == BY_HOLDER)
		query.by = BY_TOUCH;
	if (query.at.kind)
		query.to = query.at;
	else if (!query.to.kind)
		query.to.kind = metrics[report->result->metric].last;
	query.at = (struct time_spec){.kind = TIME_UNSET};
	return (void *)query_observe(replay, report->instants, &query, error);
}

bool pprof_write(const struct report *report, void *observed, FILE *out, GError **error)
{
	const struct result *faulted = observed;
	g_autofree char *title = report_title(report);
	g_autoptr(GString) message =
		encode(report->result, title, report->result->rows, faulted->rows);

	return pprof_compress(message, out, error);
}
