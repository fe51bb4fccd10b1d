#include "folder_fixture.h"

#include <fcntl.h>
#include <unistd.h>

#include "containers/id_table.h"
#include "trace/entry.h"

static void say_nothing(const char *format G_GNUC_UNUSED, ...)
{
}

static void note_incident(void *incidents, const struct incident *incident)
{
	g_array_append_vals(incidents, incident, 1);
}

struct kept *kept_create(const char *directory, uint64_t size, uint64_t wall_time,
			 uint64_t save_over)
{
	struct trace_header header = {TARGET_ALL, "", "6.1.0", "0.9.0", .wall_time = wall_time};
	struct kept *kept = g_new0(struct kept, 1);

	kept->path = g_strdup(directory);
	kept->incidents = g_array_new(FALSE, FALSE, sizeof(struct incident));
	kept->folder = folder_open(&(struct folder_options){open(directory, O_RDONLY), kept->path,
							    size, -1, -1, say_nothing},
				   NULL);
	kept->keeper = keeper_create(&(struct keeper_options){kept->folder, .save_over = save_over,
							      note_incident, kept->incidents},
				     NULL);
	kept->builder.writer = keeper_create_writer(kept->keeper, &header);
	kept->builder.locations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return kept;
}

bool kept_finish(struct kept *kept, GError **error)
{
	bool finished = trace_writer_finish(kept->builder.writer, error);

	g_clear_pointer(&kept->builder.writer, trace_writer_destroy);
	g_clear_pointer(&kept->keeper, keeper_destroy);
	g_clear_pointer(&kept->folder, folder_close);
	return finished;
}

void kept_destroy(struct kept *kept)
{
	if (kept->keeper)
		kept_finish(kept, NULL);
	g_hash_table_unref(kept->builder.locations);
	g_array_unref(kept->incidents);
	g_free(kept->path);
	g_free(kept);
}

GArray *segments_in(const char *directory)
{
	int fd = open(directory, O_RDONLY);
	GArray *segments = list_segments(fd);

	close(fd);
	return segments;
}

void kept_rotate(struct kept *kept)
{
	struct builder *builder = &kept->builder;
	int64_t deadline = g_get_monotonic_time() + G_TIME_SPAN_MINUTE;

	builder->time += HOUR;
	trace_write_change(builder->writer, &(struct change){CHANGE_TICK, .time = builder->time});
	assert_true(trace_writer_flush(builder->writer, NULL));
	for (;; g_usleep(G_TIME_SPAN_MILLISECOND)) {
		g_autoptr(GArray) segments = segments_in(kept->path);
		int64_t time = segments->len ? listed_at(segments, segments->len - 1)->time : 0;

		/* Earlier recordings start at whole days. */
		if (time &&
		    (uint64_t)time % (24 * 3600) == builder->time / NS_PER_SECOND % (24 * 3600))
			break;
		assert_true(g_get_monotonic_time() < deadline);
	}
	folder_sync(kept->folder);
	builder->time++;
}

struct rewriter {
	const struct trace *trace;
	struct trace_writer *writer;
	GHashTable *ids;
};

static id_mapper rewrite_id;

static uint32_t rewrite_location(struct rewriter *it, uint32_t id)
{
	struct trace_location location = trace_location(it->trace, id);
	uint32_t copy = trace_write_location(
		it->writer, rewrite_id(it, CATALOG_MODULE, location.module), location.address);

	if (location.has_symbol)
		trace_write_lines(it->writer, copy, location.lines, location.line_count);
	return copy;
}

static uint32_t rewrite_stack(struct rewriter *it, uint32_t id)
{
	struct trace_stack stack = trace_stack(it->trace, id);
	enum cut_cause cut = trace_stack_cut(it->trace, id);

	stack.parent = cut ? TRUNCATED_BY(cut) : rewrite_id(it, CATALOG_STACK, stack.parent);
	stack.location = rewrite_id(it, CATALOG_LOCATION, stack.location);
	stack.label = rewrite_id(it, CATALOG_STRING, stack.label);
	return trace_write_stack(it->writer, &stack);
}

static uint32_t rewrite_id(void *context, enum catalog_type type, uint32_t id)
{
	struct rewriter *it = context;
	uint64_t key = (uint64_t)type << 32 | id;
	uint32_t copy = GPOINTER_TO_UINT(id_table_get(it->ids, key));
	struct trace_module module = trace_module(it->trace, id);
	struct trace_file file = trace_file(it->trace, id);

	if (copy || id < (type == CATALOG_STACK ? STACK_FIRST_FREE : 1))
		return copy ?: id;
	copy = type == CATALOG_STRING ? trace_write_string(it->writer, trace_string(it->trace, id))
	       : type == CATALOG_FILE ? trace_write_file(it->writer, &file)
	       : type == CATALOG_MODULE	  ? trace_write_module(it->writer, &module)
	       : type == CATALOG_LOCATION ? rewrite_location(it, id)
					  : rewrite_stack(it, id);
	g_hash_table_insert(it->ids, id_key(key), id_key(copy));
	return copy;
}

void rewrite_trace(const char *path, struct builder *builder, unsigned parts,
		   void (*pause)(void *context), void *context)
{
	g_autoptr(Trace) trace = trace_open(path, NULL);
	g_autoptr(GHashTable) ids = id_table_create(NULL);
	struct rewriter it = {trace, builder->writer, ids};
	struct trace_cursor *cursor = trace_cursor_create(trace);
	const struct trace_summary *summary = trace_summary(trace);
	uint64_t position = 0, start = summary->start.position, time = 0;
	uint64_t part = (summary->last.position - start) / parts + 1;

	for (const struct change *next; (next = trace_cursor_next(cursor, NULL)); position++) {
		struct change change = *next;

		if (position > start && (position - start) % part == 0)
			pause(context);
		builder->time += change.time - time;
		time = change.time;
		change.time = builder->time;
		/* Each segment numbers the files anew, so an old trace's cannot stand for their
		 * pages. */
		if (change.type == CHANGE_MAP && !change.region.contents)
			change.region.contents = change.region.file;
		change_map_ids(&change, rewrite_id, &it);
		trace_write_change(builder->writer, &change);
	}
	trace_cursor_destroy(cursor);
}
