#include "trace/catalog.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "containers/id_table.h"
#include "trace/secrets.h"

/* The labels of the stacks that every trace has are string ids that no trace reaches. */
#define BUILT_IN_LABEL(stack) (UINT32_MAX - (stack))

static const char *const built_in_labels[STACK_FIRST_FREE] = {
	[STACK_NONE] = "",
	[STACK_BEFORE_TRACING] = "[before tracing]",
	[STACK_EXEC] = "[exec]",
	[STACK_KERNEL] = "[kernel]",
	[STACK_LOST] = "[stack lost]",
	[STACK_TRUNCATED] = "[truncated]",
	[STACK_UNATTRIBUTED] = "[unattributed]",
};

struct stack_entry {
	struct trace_stack stack;
	uint32_t depth;
};

#define ENTRY(array, type, id) g_array_index(array, type, (id) < (array)->len ? (id) : 0)

static GArray *table_create(size_t entry_size, const void *empty_entry)
{
	return g_array_append_vals(g_array_new(FALSE, FALSE, entry_size), empty_entry, 1);
}

struct catalog *catalog_create(void)
{
	static const struct trace_line unknown = {"[unknown]", "", 0};
	struct catalog *catalog = g_new0(struct catalog, 1);

	catalog->header = (struct trace_header){.target_text = "", .kernel = "", .recorder = ""};
	catalog->text = g_string_chunk_new(64 << 10);
	catalog->line_arrays = g_ptr_array_new_with_free_func(g_free);
	catalog->commands = id_table_create(NULL);
	catalog->strings = table_create(sizeof(char *), &(const char *){""});
	catalog->files = table_create(sizeof(struct trace_file), &(struct trace_file){.path = ""});
	catalog->modules =
		table_create(sizeof(struct trace_module), &(struct trace_module){"", ""});
	catalog->locations =
		table_create(sizeof(struct trace_location),
			     &(struct trace_location){.lines = &unknown, .line_count = 1});
	catalog->stacks = table_create(sizeof(struct stack_entry), &(struct stack_entry){0});
	for (uint32_t id = 1; id < STACK_FIRST_FREE; id++) {
		struct stack_entry entry = {{.label = BUILT_IN_LABEL(id)}, 1};

		g_array_append_val(catalog->stacks, entry);
	}
	return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
	if (!catalog)
		return;
	g_string_chunk_free(catalog->text);
	g_ptr_array_unref(catalog->line_arrays);
	g_hash_table_unref(catalog->commands);
	g_array_unref(catalog->strings);
	g_array_unref(catalog->files);
	g_array_unref(catalog->modules);
	g_array_unref(catalog->locations);
	g_array_unref(catalog->stacks);
	g_free(catalog);
}

const char *catalog_string(const struct catalog *catalog, uint64_t id)
{
	if (BUILT_IN_LABEL(id) < STACK_FIRST_FREE)
		return built_in_labels[BUILT_IN_LABEL(id)];
	return ENTRY(catalog->strings, const char *, id);
}

/* Older recorders did not mask, and newer readers know more kinds of secret. */
const char *catalog_command(const struct catalog *catalog, uint64_t id)
{
	const char **text = &ENTRY(catalog->strings, const char *, id);

	if (**text && g_hash_table_add(catalog->commands, id_key(id))) {
		g_autofree char *masked = secrets_mask(*text);

		if (!g_str_equal(masked, *text))
			*text = g_string_chunk_insert(catalog->text, masked);
	}
	return *text;
}

struct trace_file catalog_file(const struct catalog *catalog, uint64_t id)
{
	return ENTRY(catalog->files, struct trace_file, id);
}

struct trace_module catalog_module(const struct catalog *catalog, uint64_t id)
{
	return ENTRY(catalog->modules, struct trace_module, id);
}

struct trace_stack catalog_stack(const struct catalog *catalog, uint64_t id)
{
	return ENTRY(catalog->stacks, struct stack_entry, id).stack;
}

/* What stands for a function that has no symbol. */
static const char *address_name(const struct catalog *catalog,
				const struct trace_location *location)
{
	const char *path = catalog_module(catalog, location->module).path;
	const char *slash = strrchr(path, '/');
	g_autofree char *name =
		g_strdup_printf("%.*s%s0x%" PRIx64, NAME_MAX, slash ? slash + 1 : path,
				*path ? "+" : "", location->address);

	return g_string_chunk_insert(catalog->text, name);
}

static struct trace_line *new_lines(const struct catalog *catalog, struct trace_location *location,
				    size_t count)
{
	struct trace_line *lines = g_new(struct trace_line, count);

	g_ptr_array_add(catalog->line_arrays, lines);
	location->lines = lines;
	location->line_count = count;
	return lines;
}

struct trace_location catalog_location(const struct catalog *catalog, uint64_t id)
{
	struct trace_location *location = &ENTRY(catalog->locations, struct trace_location, id);

	if (!location->lines)
		*new_lines(catalog, location, 1) =
			(struct trace_line){address_name(catalog, location), "", 0};
	return *location;
}

static const char *get_string(const struct catalog *catalog, struct span *fields)
{
	return catalog_string(catalog, varint_get(fields));
}

static void read_header(struct catalog *catalog, struct span *fields)
{
	uint64_t target = varint_get(fields);

	/* A later kind of target is an attach too. */
	catalog->header.target = MIN(target, TARGET_ALL);
	catalog->header.wall_time = varint_get(fields);
	catalog->header.target_text = catalog_command(catalog, varint_get(fields));
	catalog->header.kernel = get_string(catalog, fields);
	catalog->header.recorder = get_string(catalog, fields);
	catalog->has_header = true;
}

static void read_wall_time(struct catalog *catalog, struct span *fields)
{
	catalog->header.wall_time = varint_get(fields);
}

static void read_string(struct catalog *catalog, struct span *fields)
{
	const char *text =
		g_string_chunk_insert_len(catalog->text, (const char *)fields->at,
					  MIN(fields->end - fields->at, STRING_MAX_BYTES));

	g_array_append_val(catalog->strings, text);
}

static void read_file(struct catalog *catalog, struct span *fields)
{
	struct trace_file file = {.path = get_string(catalog, fields)};

	file.major = varint_get(fields);
	file.minor = varint_get(fields);
	file.inode = varint_get(fields);
	g_array_append_val(catalog->files, file);
}

static void read_module(struct catalog *catalog, struct span *fields)
{
	struct trace_module module = {.path = get_string(catalog, fields)};

	module.build_id = get_string(catalog, fields);
	g_array_append_val(catalog->modules, module);
}

static void read_location(struct catalog *catalog, struct span *fields)
{
	struct trace_location location = {.module = varint_get(fields)};

	location.address = varint_get(fields);
	g_array_append_val(catalog->locations, location);
}

static void read_lines(struct catalog *catalog, struct span *fields)
{
	uint64_t id = varint_get(fields), count = varint_get(fields);
	struct trace_location *location = &ENTRY(catalog->locations, struct trace_location, id);
	const char *nameless = NULL;
	struct trace_line *lines;

	fields->malformed |= count > LOCATION_MAX_LINES;
	if (fields->malformed || !count || !id || id >= catalog->locations->len)
		return;
	lines = new_lines(catalog, location, count);
	location->has_symbol = false;
	for (struct trace_line *line = lines; line < lines + count; line++) {
		line->function = get_string(catalog, fields);
		line->file = get_string(catalog, fields);
		line->line = varint_get(fields);
		location->has_symbol |= *line->function != '\0';
		if (!*line->function && !nameless)
			nameless = address_name(catalog, location);
		if (!*line->function)
			line->function = nameless;
	}
}

static void read_stack(struct catalog *catalog, struct span *fields)
{
	uint64_t id = catalog->stacks->len, distance = varint_get(fields);
	struct stack_entry entry = {.stack.parent = id - distance};

	entry.stack.location = varint_get(fields);
	entry.stack.label = varint_get(fields);
	entry.depth = ENTRY(catalog->stacks, struct stack_entry, entry.stack.parent).depth + 1;
	fields->malformed |= !distance || distance > id || entry.depth > STACK_MAX_DEPTH;
	if (!fields->malformed)
		g_array_append_val(catalog->stacks, entry);
}

void catalog_read(struct catalog *catalog, struct span *records)
{
	static void (*const readers[])(struct catalog *, struct span *) = {
		[CATALOG_HEADER] = read_header,	    [CATALOG_STRING] = read_string,
		[CATALOG_FILE] = read_file,	    [CATALOG_MODULE] = read_module,
		[CATALOG_LOCATION] = read_location, [CATALOG_LINES] = read_lines,
		[CATALOG_STACK] = read_stack,	    [CATALOG_WALL_TIME] = read_wall_time,
	};
	struct span fields;
	uint64_t type;

	while (record_next(records, &type, &fields)) {
		if (!type || type >= G_N_ELEMENTS(readers))
			continue;
		readers[type](catalog, &fields);
		records->malformed = fields.malformed;
	}
}
