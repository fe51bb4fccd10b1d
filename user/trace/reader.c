#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "containers/id_table.h"
#include "trace/change_codec.h"
#include "trace/segments/join.h"
#include "trace/state.h"

struct trace_cursor {
	struct trace *trace;
	uint64_t position; /* how many changes it has given */
	guint next_chunk;
	struct span records;
	struct change_codec codec;
	struct change repaired;
	GByteArray *buffer;
};

static void clear_chunk(void *chunk)
{
	g_free((void *)((struct chunk *)chunk)->bytes);
}

static struct trace *trace_create(int fd, const char *name, bool is_followed)
{
	struct trace *trace = g_new0(struct trace, 1);
	struct stat status;

	trace->text = g_string_chunk_new(64 << 10);
	trace->allocations = g_ptr_array_new_with_free_func(g_free);
	trace->fd = fd;
	trace->is_followed = is_followed;
	trace->is_regular_file = !fstat(fd, &status) && S_ISREG(status.st_mode);
	trace->buffer = g_byte_array_new();
	trace->chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk));
	g_array_set_clear_func(trace->chunks, clear_chunk);
	catalog_init(trace);
	trace->processes = g_ptr_array_new_with_free_func(process_entry_destroy);
	for (unsigned i = 0; i < EVENT_TYPES; i++)
		trace->events[i] = g_ptr_array_new_with_free_func(g_free);
	trace->gaps = g_array_new(FALSE, FALSE, sizeof(struct trace_gap));
	trace->by_id = id_table_create(NULL);
	trace->latest_by_pid = id_table_create(NULL);
	trace->spaces = id_table_create(g_free);
	trace->thread_names = id_table_create(NULL);
	trace->forked_spaces = id_table_create(NULL);
	trace->unsettled = g_ptr_array_new();
	services_init(trace);
	trace->summary.name = g_string_chunk_insert(trace->text, name);
	trace->summary.version = TRACE_VERSION;
	trace->summary.file_bytes = trace->is_regular_file ? status.st_size : 0;
	return trace;
}

void trace_close(struct trace *trace)
{
	if (!trace)
		return;
	if (!trace->is_followed)
		close(trace->fd);
	g_string_chunk_free(trace->text);
	g_ptr_array_unref(trace->allocations);
	g_byte_array_unref(trace->buffer);
	g_array_unref(trace->chunks);
	g_array_unref(trace->strings);
	g_array_unref(trace->files);
	g_array_unref(trace->modules);
	g_array_unref(trace->locations);
	g_array_unref(trace->stacks);
	g_hash_table_unref(trace->commands);
	g_ptr_array_unref(trace->censuses);
	census_destroy(trace->next_census);
	g_ptr_array_unref(trace->processes);
	g_hash_table_unref(trace->forked_spaces);
	g_ptr_array_unref(trace->unsettled);
	interner_destroy(trace->services);
	interner_destroy(trace->service_names);
	for (unsigned i = 0; i < EVENT_TYPES; i++)
		g_ptr_array_unref(trace->events[i]);
	g_array_unref(trace->gaps);
	g_hash_table_unref(trace->by_id);
	g_hash_table_unref(trace->latest_by_pid);
	g_hash_table_unref(trace->spaces);
	g_hash_table_unref(trace->thread_names);
	g_free(trace);
}

static void stop_at_damage(struct trace *trace, const char *what, uint64_t offset)
{
	char *damage = g_strdup_printf("the chunk at byte %" PRIu64 " %s", offset, what);

	g_ptr_array_add(trace->allocations, damage);
	trace->summary.damage = damage;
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
			tables_add(trace, change);
	}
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
	if (!chunk_inflate(trace, chunk, buffer, &records, error))
		return false;
	if (chunk->kind == CHUNK_CATALOG)
		catalog_read(trace, &records);
	else
		index_changes(trace, *chunk, &records);
	if (records.malformed)
		stop_at_damage(trace, "holds an impossible record", chunk->offset);
	return trace_stack_limit(trace) <= TRACE_MAX_STACKS ||
	       trace_fail(error, "%s holds more than %u stacks.", trace->summary.name,
			  TRACE_MAX_STACKS);
}

bool trace_read_more(struct trace *trace, GError **error)
{
	g_autoptr(GByteArray) buffer = g_byte_array_new();
	enum chunk_status status = CHUNK_FOUND;
	struct chunk chunk;

	while (status == CHUNK_FOUND && !trace->summary.exhausted) {
		status = chunk_read(trace, &chunk, error);
		if (status == CHUNK_FOUND && !take_chunk(trace, &chunk, buffer, error))
			status = CHUNK_FAILED;
	}
	if (status == CHUNK_DAMAGED)
		stop_at_damage(trace, "fails its checksum", trace->offset);
	if (status == CHUNK_FAILED || (status == CHUNK_FILE_ENDS && !trace->is_regular_file))
		trace->summary.exhausted = true;
	tables_settle(trace);
	return status != CHUNK_FAILED;
}

static bool check_header(const struct trace *trace, GError **error)
{
	const struct trace_summary *summary = &trace->summary;

	if (trace->has_header)
		return true;
	if (summary->damage)
		return trace_fail(error, "%s is damaged from its start: %s.", summary->name,
				  summary->damage);
	if (summary->file_bytes || trace->offset)
		return trace_fail(error, "%s is cut off within its header, so nothing can be read.",
				  summary->name);
	return trace_fail(error, "%s is empty, and not an rssblame trace.", summary->name);
}

struct trace *trace_open_fd(int fd, const char *name, GError **error)
{
	g_autoptr(Trace) trace = trace_create(fd, name, false);

	if (!trace_read_more(trace, error) || !check_header(trace, error))
		return NULL;
	return g_steal_pointer(&trace);
}

static struct trace *open_folder(int folder, const char *path, const struct excerpt *excerpt,
				 GError **error)
{
	int joined = memfd_create("segments", MFD_CLOEXEC);
	bool is_joined = segments_join(folder, path, excerpt, joined, error);
	struct trace *trace;

	close(folder);
	if (!is_joined) {
		close(joined);
		return NULL;
	}
	lseek(joined, 0, SEEK_SET);
	trace = trace_open_fd(joined, path, error);
	if (trace)
		trace->summary.is_folder = true;
	return trace;
}

struct trace *trace_open_excerpt(const char *path, const struct excerpt *excerpt, GError **error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0) {
		trace_fail(error, "cannot open %s: %s.%s", path, g_strerror(errno),
			   errno == ENOENT ? " `rssblame record` writes a trace." : "");
		return NULL;
	}
	return !fstat(fd, &status) && S_ISDIR(status.st_mode)
		       ? open_folder(fd, path, excerpt, error)
		       : trace_open_fd(fd, path, error);
}

struct trace *trace_open(const char *path, GError **error)
{
	return trace_open_excerpt(path, &WHOLE_FOLDER, error);
}

struct trace *trace_follow(int fd, const char *name)
{
	return trace_create(fd, name, true);
}

const struct trace_summary *trace_summary(const struct trace *trace)
{
	return &trace->summary;
}

bool trace_knows_sharers(const struct trace *trace)
{
	const struct trace_header *header = &trace->summary.header;

	return header->target == TARGET_COMMAND || strverscmp(header->recorder, "0.7") >= 0;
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

	if (!chunk_inflate(trace, chunk, cursor->buffer, &cursor->records, error))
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

	if (cursor->position == trace->summary.last.position)
		return NULL;
	while (!(change = change_decode(&cursor->codec, &cursor->records)))
		if (cursor->next_chunk == trace->chunks->len || !load_next_chunk(cursor, error))
			return NULL;
	cursor->position++;
	if (change->stack < trace_stack_limit(trace))
		return change;
	cursor->repaired = *change;
	cursor->repaired.stack = STACK_LOST;
	return &cursor->repaired;
}
