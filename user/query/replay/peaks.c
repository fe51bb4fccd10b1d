#include "query/replay/peaks.h"

static const struct peak_pair none_yet = {{.bytes = INT64_MIN}, {.bytes = INT64_MIN}};

struct search {
	struct replay *replay;
	struct peaks *peaks;
	uint64_t start, exit; /* positions */
};

static void raise_peaks(struct peak_pair *pair, const struct totals *totals, struct instant at)
{
	if (totals_rss(totals) > pair->resident.bytes)
		pair->resident = (struct peak){totals_rss(totals), at};
	if (totals->mapped > pair->mapped.bytes)
		pair->mapped = (struct peak){totals->mapped, at};
}

static struct peak_pair *pair_of(struct peaks *peaks, const struct trace_process *process)
{
	struct peak_pair *pair = g_hash_table_lookup(peaks->by_process, process);

	if (!pair) {
		pair = g_memdup2(&none_yet, sizeof(none_yet));
		g_hash_table_insert(peaks->by_process, (void *)process, pair);
	}
	return pair;
}

static void after_change(void *context, const struct change *change)
{
	struct search *search = context;
	struct instant now = replay_instant(search->replay);
	const struct space *space = change->type == CHANGE_PROCESS_RENAME
					    ? replay_process_space(search->replay, change->process)
					    : replay_space(search->replay, change->space);

	if (space && space->identity && totals_rss(&space->totals) >= 0)
		raise_peaks(pair_of(search->peaks, space->identity->process), &space->totals, now);
	if (now.position > search->start && now.position <= search->exit)
		raise_peaks(&search->peaks->all, replay_totals(search->replay), now);
}

/* A peak is no earlier than `start`, unless its process was gone by then. */
static void at_start(void *context)
{
	struct search *search = context;
	struct instant now = replay_instant(search->replay);
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(search->replay));

	raise_peaks(&search->peaks->all, replay_totals(search->replay), now);
	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];
		struct peak_pair *pair = pair_of(search->peaks, space->identity->process);

		*pair = none_yet;
		raise_peaks(pair, &space->totals, now);
	}
}

void peaks_observe(struct replay *replay, const struct selection *selection, struct peaks *peaks)
{
	struct instant start = trace_summary(replay_trace(replay))->start;
	struct search *search = replay_new(replay, struct search);

	*search = (struct search){replay, peaks, start.position,
				  .exit = selection_exit(selection).position};
	*peaks = (struct peaks){none_yet, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	replay_observe(replay, (struct observer){search, .after = after_change});
	replay_schedule(replay, start, at_start, search);
}
