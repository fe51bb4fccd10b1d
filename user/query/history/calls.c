#include "query/history/calls.h"

#include "containers/id_table.h"

/* A thread's latest changes, all from one stack. If a call from that stack follows, it made them.
 */
struct streak {
	uint32_t space, stack;
	uint64_t first_position;
	struct impact impact;
};

struct call_index {
	guint8 *starts_call; /* a bit for each change */
	GHashTable *streaks; /* by tid */
	struct impact ended;
};

static bool may_come_from_call(const struct change *change)
{
	switch (change->type) {
	case CHANGE_MAP:
	case CHANGE_UNMAP:
	case CHANGE_ALTER:
	case CHANGE_MOVE:
	case CHANGE_FILL:
	case CHANGE_DROP:
	case CHANGE_FLAG:
	case CHANGE_UNPLACED:
		return change->tid && !(change->flags & (PAGES_AUDITED | PAGES_SETTLED));
	default:
		return false;
	}
}

static struct streak *continued_streak(const struct call_index *index, const struct change *change)
{
	struct streak *streak = id_table_get(index->streaks, change->tid);

	return streak && streak->space == change->space && streak->stack == change->stack ? streak
											  : NULL;
}

static void start_streak(struct call_index *index, const struct change *change, uint64_t position)
{
	struct streak *streak = g_new(struct streak, 1);

	*streak = (struct streak){change->space, change->stack, position, {0}};
	g_hash_table_insert(index->streaks, id_key(change->tid), streak);
}

static void learn(struct call_index *index, const struct change *change, uint64_t position)
{
	if (change->type == CHANGE_CALL) {
		const struct streak *streak = continued_streak(index, change);

		if (streak)
			index->starts_call[streak->first_position / 8] |=
				1U << streak->first_position % 8;
		g_hash_table_remove(index->streaks, id_key(change->tid));
	} else if (may_come_from_call(change) && !continued_streak(index, change)) {
		start_streak(index, change, position);
	}
}

struct call_index *call_index_create(struct trace *trace, GError **error)
{
	uint64_t count = trace_summary(trace)->last.position;
	struct call_index *index = g_new0(struct call_index, 1);
	struct trace_cursor *cursor = trace_cursor_create(trace);
	uint64_t position = 0;

	index->starts_call = g_malloc0(count / 8 + 1);
	index->streaks = id_table_create(g_free);
	for (; position < count; position++) {
		const struct change *change = trace_cursor_next(cursor, error);

		if (!change)
			break;
		learn(index, change, position);
	}
	trace_cursor_destroy(cursor);
	g_hash_table_remove_all(index->streaks);
	if (position < count)
		g_clear_pointer(&index, call_index_destroy);
	return index;
}

void call_index_destroy(struct call_index *index)
{
	if (!index)
		return;
	g_free(index->starts_call);
	g_hash_table_unref(index->streaks);
	g_free(index);
}

struct impact *call_index_follow(struct call_index *index, const struct change *change,
				 uint64_t position)
{
	struct streak *streak;

	if (change->type != CHANGE_CALL && !may_come_from_call(change))
		return NULL;
	if (index->starts_call[position / 8] & 1U << position % 8)
		start_streak(index, change, position);
	streak = continued_streak(index, change);
	if (change->type != CHANGE_CALL)
		return streak ? &streak->impact : NULL;
	index->ended = streak ? streak->impact : (struct impact){0};
	g_hash_table_remove(index->streaks, id_key(change->tid));
	return &index->ended;
}
