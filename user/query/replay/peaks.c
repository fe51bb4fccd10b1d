#include "query/replay/peaks.h"

/* Processes share much if a sum over them is this much too high. A shell's libc is not much. */
#define LEAST_REPEATS (4 << 20)
#define REPEAT_SHARE 10

static const struct peak_pair none_yet = {{.bytes = INT64_MIN}, {.bytes = INT64_MIN}};

struct search {
	struct replay *replay;
	struct peak_search *found;
	uint64_t start, exit; /* positions */
	int64_t most_repeats;
};

static int64_t repeats_of(const struct totals *totals)
{
	return totals_size(totals, MEASURE_SWAP) - totals_size(totals, MEASURE_REAL);
}

static bool is_much(int64_t repeats, int64_t size)
{
	return repeats >= MAX(LEAST_REPEATS, size / REPEAT_SHARE);
}

static bool has_swap(const struct totals *totals)
{
	return totals->swap > 0 || totals->swapped_shmem > 0;
}

enum measure measure_wanted(const struct totals *totals)
{
	return (has_swap(totals) ? MEASURE_SWAP : 0) |
	       (is_much(repeats_of(totals), totals_size(totals, MEASURE_REAL)) ? MEASURE_ONCE : 0);
}

static void raise_peaks(struct peak_pair *pair, const struct totals *totals, enum measure measure,
			struct instant at)
{
	int64_t bytes = totals_size(totals, measure);

	if (bytes > pair->resident.bytes)
		pair->resident = (struct peak){bytes, at};
	if (totals->mapped > pair->mapped.bytes)
		pair->mapped = (struct peak){totals->mapped, at};
}

static void copy_pair(void *process, void *pair, void *table)
{
	g_hash_table_insert(table, process, g_memdup2(pair, sizeof(struct peak_pair)));
}

/* Until there is swap, all measures have one table. */
static void note_swap(struct peak_search *found)
{
	GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	g_hash_table_foreach(found->by_measure[MEASURE_RSS].by_process, copy_pair, table);
	found->by_measure[MEASURE_SWAP].by_process = table;
	found->by_measure[MEASURE_REAL].by_process = table;
	found->wanted |= MEASURE_SWAP;
}

static void raise_process(struct search *search, const struct space *space, bool restarts)
{
	struct peak_search *found = search->found;

	if (!(found->wanted & MEASURE_SWAP) && has_swap(&space->totals))
		note_swap(found);
	for (enum measure measure = 0; measure <= (found->wanted & MEASURE_SWAP); measure++) {
		GHashTable *table = found->by_measure[measure].by_process;
		const struct trace_process *process = space->identity->process;
		struct peak_pair *pair = restarts ? NULL : g_hash_table_lookup(table, process);

		if (!pair) {
			pair = g_memdup2(&none_yet, sizeof(none_yet));
			g_hash_table_insert(table, (void *)process, pair);
		}
		raise_peaks(pair, &space->totals, measure, replay_instant(search->replay));
	}
}

static void raise_all(struct search *search)
{
	const struct totals *totals = replay_totals(search->replay);
	struct peak_search *found = search->found;
	struct instant now = replay_instant(search->replay);

	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
		raise_peaks(&found->by_measure[measure].all, totals, measure, now);
	search->most_repeats = MAX(search->most_repeats, repeats_of(totals));
	found->wanted &= ~MEASURE_ONCE;
	if (is_much(search->most_repeats, found->by_measure[MEASURE_REAL].all.resident.bytes))
		found->wanted |= MEASURE_ONCE;
}

static void after_change(void *context, const struct change *change)
{
	struct search *search = context;
	uint64_t now = replay_instant(search->replay).position;
	const struct space *space = change->type == CHANGE_PROCESS_RENAME
					    ? replay_process_space(search->replay, change->process)
					    : replay_space(search->replay, change->space);

	if (space && space->identity && totals_rss(&space->totals) >= 0)
		raise_process(search, space, false);
	if (now > search->start && now <= search->exit)
		raise_all(search);
}

/* A peak is no earlier than `start`, unless its process was gone by then. */
static void at_start(void *context)
{
	struct search *search = context;
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(search->replay));

	raise_all(search);
	for (guint i = 0; i < spaces->len; i++)
		raise_process(search, spaces->pdata[i], true);
}

void peaks_observe(struct replay *replay, const struct selection *selection,
		   struct peak_search *found)
{
	struct instant start = trace_summary(replay_trace(replay))->start;
	struct search *search = replay_new(replay, struct search);
	GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	*search = (struct search){replay, found, start.position,
				  .exit = selection_exit(selection).position};
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
		found->by_measure[measure] = (struct peaks){none_yet, table};
	replay_observe(replay, (struct observer){search, .after = after_change});
	replay_schedule(replay, start, at_start, search);
}

void peaks_clear(struct peak_search *found)
{
	if (found->wanted & MEASURE_SWAP)
		g_hash_table_unref(found->by_measure[MEASURE_SWAP].by_process);
	g_clear_pointer(&found->by_measure[MEASURE_RSS].by_process, g_hash_table_unref);
	*found = (struct peak_search){0};
}
