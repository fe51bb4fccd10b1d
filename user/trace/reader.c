#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/change_codec.h"
#include "trace/chunks.h"
#include "trace/tables.h"

#define MAX_ANCESTORS_SEARCHED 32

struct trace {
	struct trace_summary summary;
	char *name, *damage;
	int own_fd; /* -1 if the file is the caller's */
	bool is_followed, is_regular_file;
	struct chunk_reader *reader;
	GArray *chunks; /* struct chunk: those that hold changes */
	struct catalog *catalog;
	struct tables *tables;
};

struct trace_cursor {
	struct trace *trace;
	struct instant instant;
	guint next_chunk;
	struct span records;
	struct change_codec codec;
	struct change repaired;
	GByteArray *buffer;
};

static _Atomic uint64_t bytes_read;

G_DEFINE_QUARK(rssblame_trace_error, trace_error)

static void clear_chunk(void *chunk)
{
	g_free((void *)((struct chunk *)chunk)->bytes);
}

static struct trace *trace_create(int fd, const char *name)
{
	struct trace *trace = g_new0(struct trace, 1);
	struct stat status;

	trace->own_fd = -1;
	trace->name = g_strdup(name);
	trace->is_regular_file = !fstat(fd, &status) && S_ISREG(status.st_mode);
	trace->reader = chunk_reader_create(fd, trace->name);
	trace->chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk));
	g_array_set_clear_func(trace->chunks, clear_chunk);
	trace->catalog = catalog_create();
	trace->tables = tables_create(trace->catalog, &trace->summary);
	trace->summary.name = trace->name;
	trace->summary.header = trace->catalog->header;
	trace->summary.version = TRACE_VERSION;
	trace->summary.file_bytes = trace->is_regular_file ? status.st_size : 0;
	return trace;
}

void trace_close(struct trace *trace)
{
	if (!trace)
		return;
	if (trace->own_fd >= 0)
		close(trace->own_fd);
	tables_destroy(trace->tables);
	catalog_destroy(trace->catalog);
	g_array_unref(trace->chunks);
	chunk_reader_destroy(trace->reader);
	g_free(trace->damage);
	g_free(trace->name);
	g_free(trace);
}

static void stop_at_damage(struct trace *trace, const char *what, uint64_t offset)
{
	trace->damage = g_strdup_printf("the chunk at byte %" PRIu64 " %s", offset, what);
	trace->summary.damage = trace->damage;
	trace->summary.exhausted = true;
}

static void index_changes(struct trace *trace, struct chunk chunk, struct span *records)
{
	bool can_read_again = trace->is_regular_file && !trace->is_followed;
	struct change_codec codec = {0};
	const struct change *change;

	chunk.bytes = can_read_again ? NULL : g_memdup2(chunk.bytes, chunk.size);
	g_array_append_val(trace->chunks, chunk);
	while ((change = change_decode(&codec, records))) {
		records->malformed = change->time < trace->summary.last.time;
		if (!records->malformed)
			tables_add(trace->tables, change);
	}
}

static bool check_stack_count(const struct trace *trace, GError **error)
{
	if (trace_stack_limit(trace) <= TRACE_MAX_STACKS)
		return true;
	g_set_error(error, TRACE_ERROR, TRACE_ERROR_LIMIT, "%s holds more than %u stacks.",
		    trace->name, TRACE_MAX_STACKS);
	return false;
}

static bool take_chunk(struct trace *trace, const struct chunk *chunk, GByteArray *buffer,
		       GError **error)
{
	struct span records;

	trace->summary.file_bytes = MAX(trace->summary.file_bytes, chunk->offset + chunk->size);
	if (chunk->kind == CHUNK_END)
		trace->summary.complete = trace->summary.exhausted = true;
	if (chunk->kind != CHUNK_CATALOG && chunk->kind != CHUNK_CHANGES)
		return true;
	bytes_read += chunk->size;
	if (!chunk_inflate(trace->reader, chunk, buffer, &records, error))
		return false;
	if (chunk->kind == CHUNK_CATALOG)
		catalog_read(trace->catalog, &records);
	else
		index_changes(trace, *chunk, &records);
	if (records.malformed)
		stop_at_damage(trace, "holds an impossible record", chunk->offset);
	return check_stack_count(trace, error);
}

bool trace_read_more(struct trace *trace, GError **error)
{
	g_autoptr(GByteArray) buffer = g_byte_array_new();
	enum chunk_status status = CHUNK_FOUND;
	struct chunk chunk;

	while (status == CHUNK_FOUND && !trace->summary.exhausted) {
		status = chunk_reader_next(trace->reader, !trace->is_followed, &chunk, error);
		if (status == CHUNK_FOUND && !take_chunk(trace, &chunk, buffer, error))
			status = CHUNK_FAILED;
	}
	if (status == CHUNK_DAMAGED)
		stop_at_damage(trace, "fails its checksum", chunk_reader_offset(trace->reader));
	if (status == CHUNK_FAILED || (status == CHUNK_FILE_ENDS && !trace->is_regular_file))
		trace->summary.exhausted = true;
	trace->summary.header = trace->catalog->header;
	tables_settle(trace->tables);
	return status != CHUNK_FAILED;
}

static bool check_header(const struct trace *trace, GError **error)
{
	if (trace->catalog->has_header)
		return true;
	if (trace->damage)
		g_set_error(error, TRACE_ERROR, TRACE_ERROR_DAMAGED,
			    "%s is damaged from its start: %s.", trace->name, trace->damage);
	else if (trace->summary.file_bytes || chunk_reader_offset(trace->reader))
		g_set_error(error, TRACE_ERROR, TRACE_ERROR_DAMAGED,
			    "%s is cut off within its header, so nothing can be read.",
			    trace->name);
	else
		g_set_error(error, TRACE_ERROR, TRACE_ERROR_NOT_A_TRACE,
			    "%s is empty, and not an rssblame trace.", trace->name);
	return false;
}

struct trace *trace_open(const char *path, GError **error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autoptr(Trace) trace = NULL;

	if (fd < 0) {
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot open %s: %s.%s", path, g_strerror(errno),
			    errno == ENOENT ? " `rssblame record` writes a trace." : "");
		return NULL;
	}
	trace = trace_create(fd, path);
	trace->own_fd = fd;
	if (!trace_read_more(trace, error) || !check_header(trace, error))
		return NULL;
	return g_steal_pointer(&trace);
}

struct trace *trace_follow(int fd, const char *name)
{
	struct trace *trace = trace_create(fd, name);

	trace->is_followed = true;
	return trace;
}

const struct trace_summary *trace_summary(const struct trace *trace)
{
	return &trace->summary;
}

const char *trace_string(const struct trace *trace, uint32_t id)
{
	return catalog_string(trace->catalog, id);
}

struct trace_file trace_file(const struct trace *trace, uint32_t id)
{
	return catalog_file(trace->catalog, id);
}

struct trace_module trace_module(const struct trace *trace, uint32_t id)
{
	return catalog_module(trace->catalog, id);
}

struct trace_location trace_location(const struct trace *trace, uint32_t id)
{
	return catalog_location(trace->catalog, id);
}

struct trace_stack trace_stack(const struct trace *trace, uint32_t id)
{
	return catalog_stack(trace->catalog, id);
}

uint32_t trace_stack_limit(const struct trace *trace)
{
	return trace->catalog->stacks->len;
}

const GPtrArray *trace_processes(const struct trace *trace)
{
	return tables_processes(trace->tables);
}

const struct trace_process *trace_process(const struct trace *trace, uint32_t id)
{
	return tables_process(trace->tables, id);
}

const GPtrArray *trace_events(const struct trace *trace, enum change_type type)
{
	return tables_events(trace->tables, type);
}

const char *trace_thread_name(const struct trace *trace, const struct trace_process *process,
			      uint32_t tid)
{
	const char *name = NULL;

	for (unsigned i = 0; process && !name && i < MAX_ANCESTORS_SEARCHED; i++) {
		name = tables_thread_name(trace->tables, process->id, tid);
		process = process->parent;
	}
	return name;
}

struct trace_cursor *trace_cursor_create(struct trace *trace)
{
	struct trace_cursor *cursor = g_new0(struct trace_cursor, 1);

	cursor->trace = trace;
	cursor->buffer = g_byte_array_new();
	return cursor;
}

void trace_cursor_destroy(struct trace_cursor *cursor)
{
	if (!cursor)
		return;
	g_byte_array_unref(cursor->buffer);
	g_free(cursor);
}

static bool load_next_chunk(struct trace_cursor *cursor, GError **error)
{
	struct trace *trace = cursor->trace;
	const struct chunk *chunk = &g_array_index(trace->chunks, struct chunk, cursor->next_chunk);

	if (!chunk_inflate(trace->reader, chunk, cursor->buffer, &cursor->records, error))
		return false;
	cursor->codec = (struct change_codec){0};
	if (trace->is_followed)
		g_array_remove_index(trace->chunks, 0);
	else
		cursor->next_chunk++;
	return true;
}

const struct change *trace_cursor_next(struct trace_cursor *cursor, GError **error)
{
	const struct trace *trace = cursor->trace;
	const struct change *change;

	if (cursor->instant.position == trace->summary.last.position)
		return NULL;
	while (!(change = change_decode(&cursor->codec, &cursor->records)))
		if (cursor->next_chunk == trace->chunks->len || !load_next_chunk(cursor, error))
			return NULL;
	cursor->instant = (struct instant){cursor->instant.position + 1, change->time};
	if (change->stack < trace_stack_limit(trace))
		return change;
	cursor->repaired = *change;
	cursor->repaired.stack = STACK_LOST;
	return &cursor->repaired;
}

struct instant trace_cursor_instant(const struct trace_cursor *cursor)
{
	return cursor->instant;
}

uint64_t trace_bytes_read(void)
{
	return bytes_read;
}
