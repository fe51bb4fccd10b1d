#include "report/replay/peaks.h"

#include "report/replay/replay.h"

static void note_size(GHashTable *peaks, const struct replay *replay, const struct space *space)
{
	struct peak now, *peak;

	if (!space || !space->identity)
		return;
	now = (struct peak){totals_rss(&space->totals), replay_instant(replay)};
	peak = g_hash_table_lookup(peaks, space->identity->process);
	if (peak && now.bytes > peak->bytes)
		*peak = now;
	else if (!peak && now.bytes >= 0)
		g_hash_table_insert(peaks, (void *)space->identity->process,
				    g_memdup2(&now, sizeof(now)));
}

/* A peak is no earlier than `start`, unless its process was gone by then. */
static void begin_anew(GHashTable *peaks, const struct replay *replay)
{
	g_autoptr(GPtrArray) spaces = replay_spaces(replay);

	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];

		g_hash_table_remove(peaks, space->identity->process);
		note_size(peaks, replay, space);
	}
}

GHashTable *peaks_find(struct trace *trace, const struct selection *selection, GError **error)
{
	const struct trace_summary *summary = trace_summary(trace);
	g_autoptr(GHashTable) peaks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(Replay) replay = replay_create(trace, selection, REPLAY_NO_REGIONS);

	for (uint64_t position = 1; position <= summary->last.position; position++) {
		const struct change *change = replay_step(replay, error);

		if (!change)
			return NULL;
		if (position == summary->start.position)
			begin_anew(peaks, replay);
		else if (change->type == CHANGE_PROCESS_RENAME)
			note_size(peaks, replay, replay_process_space(replay, change->process));
		else
			note_size(peaks, replay, replay_space(replay, change->space));
	}
	return g_steal_pointer(&peaks);
}
