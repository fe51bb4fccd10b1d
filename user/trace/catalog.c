/* The strings, files, modules, locations and stacks of a trace. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "containers/id_table.h"
#include "trace/secrets.h"
#include "trace/state.h"

/* The labels of the stacks that every trace has are string ids that no trace reaches. */
#define BUILT_IN_LABEL(stack) (UINT32_MAX - (stack))

#define MOST_WRAPPERS 6 /* around malloc, one calling the next */

static const char *const built_in_labels[STACK_FIRST_FREE] = {
	[STACK_NONE] = "",
	[STACK_BEFORE_TRACING] = "[before tracing]",
	[STACK_EXEC] = "[exec]",
	[STACK_KERNEL] = "[kernel]",
	[STACK_LOST] = "[stack lost]",
	[STACK_TRUNCATED] = "[truncated]",
	[STACK_UNATTRIBUTED] = "[unattributed]",
};

#define ENTRY(array, type, id) g_array_index(array, type, (id) < (array)->len ? (id) : 0)

static GArray *table_create(size_t entry_size, const void *empty_entry)
{
	return g_array_append_vals(g_array_new(FALSE, FALSE, entry_size), empty_entry, 1);
}

void catalog_init(struct trace *trace)
{
	static const struct trace_line unknown = {"[unknown]", "", 0};

	trace->summary.header = (struct trace_header){
		.target_text = "", .kernel = "", .recorder = "", .argument_lengths = ""};
	trace->commands = id_table_create(NULL);
	trace->censuses = g_ptr_array_new_with_free_func((GDestroyNotify)census_destroy);
	trace->next_census = census_create();
	trace->strings = table_create(sizeof(char *), &(const char *){""});
	trace->files = table_create(sizeof(struct trace_file), &(struct trace_file){.path = ""});
	trace->modules =
		table_create(sizeof(struct trace_module), &(struct trace_module){"", "", "", ""});
	trace->locations =
		table_create(sizeof(struct trace_location),
			     &(struct trace_location){.lines = &unknown, .line_count = 1});
	trace->stacks = table_create(sizeof(struct stack_entry), &(struct stack_entry){0});
	for (uint32_t id = 1; id < STACK_FIRST_FREE; id++) {
		struct stack_entry entry = {{.label = BUILT_IN_LABEL(id)}, .depth = 1};

		g_array_append_val(trace->stacks, entry);
	}
}

const char *trace_string(const struct trace *trace, uint32_t id)
{
	if (BUILT_IN_LABEL(id) < STACK_FIRST_FREE)
		return built_in_labels[BUILT_IN_LABEL(id)];
	return ENTRY(trace->strings, const char *, id);
}

/* Older recorders did not mask, and newer readers know more kinds of secret. */
const char *catalog_command(const struct trace *trace, uint64_t id)
{
	const char **text = &ENTRY(trace->strings, const char *, id);

	if (**text && g_hash_table_add(trace->commands, id_key(id))) {
		g_autofree char *masked = secrets_mask(*text);

		if (!g_str_equal(masked, *text))
			*text = g_string_chunk_insert(trace->text, masked);
	}
	return *text;
}

struct trace_file trace_file(const struct trace *trace, uint32_t id)
{
	return ENTRY(trace->files, struct trace_file, id);
}

struct trace_module trace_module(const struct trace *trace, uint32_t id)
{
	return ENTRY(trace->modules, struct trace_module, id);
}

struct trace_stack trace_stack(const struct trace *trace, uint32_t id)
{
	return ENTRY(trace->stacks, struct stack_entry, id).stack;
}

void catalog_note_allocation(struct trace *trace, uint32_t stack)
{
	if (stack >= trace->stacks->len || trace_stack_allocates(trace, stack))
		return;
	ENTRY(trace->stacks, struct stack_entry, stack).allocates = true;
	for (unsigned depth = 0; stack && depth < MOST_WRAPPERS; depth++) {
		struct trace_stack node = trace_stack(trace, stack);
		struct trace_location *code =
			&ENTRY(trace->locations, struct trace_location, node.location);
		uint32_t caller = trace_stack(trace, node.parent).location;

		code->has_many_callers |= code->caller && code->caller != caller;
		code->caller = caller;
		stack = node.parent;
	}
}

bool trace_stack_allocates(const struct trace *trace, uint32_t id)
{
	return ENTRY(trace->stacks, struct stack_entry, id).allocates;
}

enum cut_cause trace_stack_cut(const struct trace *trace, uint32_t id)
{
	return ENTRY(trace->stacks, struct stack_entry, id).cut;
}

uint32_t trace_stack_limit(const struct trace *trace)
{
	return trace->stacks->len;
}

uint32_t trace_location_limit(const struct trace *trace)
{
	return trace->locations->len;
}

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* What stands for a function that has no symbol. */
static const char *address_name(const struct trace *trace, const struct trace_location *location)
{
	const char *path = trace_module(trace, location->module).path;
	g_autofree char *name = g_strdup_printf("%.*s%s0x%" PRIx64, NAME_MAX, base_name(path),
						*path ? "+" : "", location->address);

	return g_string_chunk_insert(trace->text, name);
}

static struct trace_line *new_lines(const struct trace *trace, struct trace_location *location,
				    size_t count)
{
	struct trace_line *lines = g_new(struct trace_line, count);

	g_ptr_array_add(trace->allocations, lines);
	location->lines = lines;
	location->line_count = count;
	return lines;
}

struct trace_location trace_location(const struct trace *trace, uint32_t id)
{
	struct trace_location *location = &ENTRY(trace->locations, struct trace_location, id);

	if (!location->lines)
		*new_lines(trace, location, 1) =
			(struct trace_line){address_name(trace, location), "", 0};
	return *location;
}

static const char *get_string(const struct trace *trace, struct span *fields)
{
	uint64_t id = varint_get(fields);

	return id <= UINT32_MAX ? trace_string(trace, id) : "";
}

static void read_header(struct trace *trace, struct span *fields)
{
	uint64_t target = varint_get(fields);

	/* A later kind of target is an attach too. */
	trace->summary.header.target = MIN(target, TARGET_ALL);
	trace->summary.header.wall_time = varint_get(fields);
	trace->summary.header.target_text = catalog_command(trace, varint_get(fields));
	trace->summary.header.kernel = get_string(trace, fields);
	trace->summary.header.recorder = get_string(trace, fields);
	trace->summary.header.argument_lengths = get_string(trace, fields);
	trace->has_header = true;
}

static void read_wall_time(struct trace *trace, struct span *fields)
{
	trace->summary.header.wall_time = varint_get(fields);
}

static void read_segment(struct trace *trace, struct span *fields)
{
	varint_get(fields); /* its recorder */
	trace->summary.starts_late = varint_get(fields) > 1;
}

static void read_string(struct trace *trace, struct span *fields)
{
	const char *text =
		g_string_chunk_insert_len(trace->text, (const char *)fields->at,
					  MIN(fields->end - fields->at, STRING_MAX_BYTES));

	g_array_append_val(trace->strings, text);
}

static void read_file(struct trace *trace, struct span *fields)
{
	struct trace_file file = {.path = get_string(trace, fields)};

	file.major = varint_get(fields);
	file.minor = varint_get(fields);
	file.inode = varint_get(fields);
	g_array_append_val(trace->files, file);
}

static void read_module(struct trace *trace, struct span *fields)
{
	struct trace_module module = {.path = get_string(trace, fields)};

	module.build_id = get_string(trace, fields);
	module.interpreter = get_string(trace, fields);
	module.unread = get_string(trace, fields);
	g_array_append_val(trace->modules, module);
}

static void read_location(struct trace *trace, struct span *fields)
{
	struct trace_location location = {.module = varint_get(fields)};

	location.address = varint_get(fields);
	g_array_append_val(trace->locations, location);
}

static void read_lines(struct trace *trace, struct span *fields)
{
	uint64_t id = varint_get(fields), count = varint_get(fields);
	struct trace_location *location = &ENTRY(trace->locations, struct trace_location, id);
	const char *nameless = NULL;
	struct trace_line *lines;

	fields->malformed |= count > LOCATION_MAX_LINES;
	if (fields->malformed || !count || !id || id >= trace->locations->len)
		return;
	lines = new_lines(trace, location, count);
	location->has_symbol = false;
	for (struct trace_line *line = lines; line < lines + count; line++) {
		line->function = get_string(trace, fields);
		line->file = get_string(trace, fields);
		line->line = varint_get(fields);
		location->has_symbol |= *line->function != '\0';
		if (!*line->function && !nameless)
			nameless = address_name(trace, location);
		if (!*line->function)
			line->function = nameless;
	}
}

static void read_stack(struct trace *trace, struct span *fields)
{
	uint64_t id = trace->stacks->len, distance = varint_get(fields), cut;
	struct stack_entry entry = {.stack.parent = id - distance};

	entry.stack.location = varint_get(fields);
	entry.stack.label = varint_get(fields);
	cut = varint_get(fields);
	entry.cut = entry.stack.parent == STACK_TRUNCATED && cut < CUT_CAUSES ? cut : CUT_NONE;
	entry.depth = ENTRY(trace->stacks, struct stack_entry, entry.stack.parent).depth + 1;
	fields->malformed |= !distance || distance > id || entry.depth > STACK_MAX_DEPTH;
	if (!fields->malformed)
		g_array_append_val(trace->stacks, entry);
}

static int64_t get_figure(struct span *fields)
{
	return census_clamp((int64_t)varint_get(fields));
}

static void read_census_group(struct trace *trace, struct span *fields)
{
	struct census_group group = {.type = get_string(trace, fields)};

	group.block_size = get_figure(fields);
	group.blocks = get_figure(fields);
	group.bytes = get_figure(fields);
	census_add_group(trace->next_census, group);
}

static void read_census(struct trace *trace, struct span *fields)
{
	struct census *census = trace->next_census;
	uint64_t figures, allocators;

	census->process = varint_get(fields);
	census->space = varint_get(fields);
	census->time = varint_get(fields) & INT64_MAX;
	census->duration = varint_get(fields) & INT64_MAX;
	census->refusal = get_string(trace, fields);
	census->anonymous = get_figure(fields);
	census->swapped = get_figure(fields);
	figures = varint_get(fields);
	allocators = varint_get(fields);
	/* A later recorder may know more of each. */
	for (uint64_t i = 0; i < MIN(allocators, ALLOCATOR_COUNT); i++) {
		for (uint64_t figure = 0; figure < figures && fields->at < fields->end; figure++) {
			int64_t bytes = get_figure(fields);

			if (figure < HEAP_FIGURES)
				census->bytes[i][figure] = bytes;
		}
	}
	g_ptr_array_add(trace->censuses, census);
	trace->next_census = census_create();
}

const GPtrArray *trace_censuses(const struct trace *trace)
{
	return trace->censuses;
}

void catalog_read(struct trace *trace, struct span *records)
{
	static void (*const readers[])(struct trace *, struct span *) = {
		[CATALOG_HEADER] = read_header,	    [CATALOG_STRING] = read_string,
		[CATALOG_FILE] = read_file,	    [CATALOG_MODULE] = read_module,
		[CATALOG_LOCATION] = read_location, [CATALOG_LINES] = read_lines,
		[CATALOG_STACK] = read_stack,	    [CATALOG_WALL_TIME] = read_wall_time,
		[CATALOG_CENSUS] = read_census,	    [CATALOG_CENSUS_GROUP] = read_census_group,
		[CATALOG_SEGMENT] = read_segment,
	};
	struct span fields;
	uint64_t type;

	while (record_next(records, &type, &fields)) {
		if (!type || type >= G_N_ELEMENTS(readers))
			continue;
		readers[type](trace, &fields);
		records->malformed = fields.malformed;
	}
}
