#include "query/history/calls.h"

#include "containers/id_table.h"

/* A thread's latest changes, all from one stack. A call from that stack that follows made them. */
struct call_candidate {
	uint32_t space, stack;
	uint64_t first_position;
	struct impact impact;
};

struct call_index {
	guint8 *starts_call;	/* a bit for each change */
	GHashTable *candidates; /* by tid */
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

static struct call_candidate *continued_candidate(const struct call_index *index,
						  const struct change *change)
{
	struct call_candidate *candidate = id_table_get(index->candidates, change->tid);

	return candidate && candidate->space == change->space && candidate->stack == change->stack
		       ? candidate
		       : NULL;
}

static void start_candidate(struct call_index *index, const struct change *change,
			    uint64_t position)
{
	struct call_candidate *candidate = g_new(struct call_candidate, 1);

	*candidate = (struct call_candidate){change->space, change->stack, position, {0}};
	g_hash_table_insert(index->candidates, id_key(change->tid), candidate);
}

static void learn(struct call_index *index, const struct change *change, uint64_t position)
{
	if (change->type == CHANGE_CALL) {
		const struct call_candidate *candidate = continued_candidate(index, change);

		if (candidate)
			index->starts_call[candidate->first_position / 8] |=
				1U << candidate->first_position % 8;
		g_hash_table_remove(index->candidates, id_key(change->tid));
	} else if (may_come_from_call(change) && !continued_candidate(index, change)) {
		start_candidate(index, change, position);
	}
}

struct call_index *call_index_create(struct replay *replay, GError **error)
{
	uint64_t count = trace_summary(replay_trace(replay))->last.position, position = 0;
	struct call_index *index = replay_new(replay, struct call_index);
	struct trace_cursor *cursor = trace_cursor_create(replay_trace(replay));
	const struct change *change;

	index->starts_call = replay_keep(replay, g_malloc0(count / 8 + 1), g_free);
	index->candidates = replay_id_table(replay, g_free);
	while ((change = trace_cursor_next(cursor, error)))
		learn(index, change, position++);
	trace_cursor_destroy(cursor);
	g_hash_table_remove_all(index->candidates);
	return position == count ? index : NULL;
}

struct impact *call_index_follow(struct call_index *index, const struct change *change,
				 uint64_t position)
{
	struct call_candidate *candidate;

	if (change->type != CHANGE_CALL && !may_come_from_call(change))
		return NULL;
	if (index->starts_call[position / 8] & 1U << position % 8)
		start_candidate(index, change, position);
	candidate = continued_candidate(index, change);
	if (change->type != CHANGE_CALL)
		return candidate ? &candidate->impact : NULL;
	index->ended = candidate ? candidate->impact : (struct impact){0};
	g_hash_table_remove(index->candidates, id_key(change->tid));
	return &index->ended;
}
