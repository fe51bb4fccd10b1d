/*
 * A space is counted in full when an update first finds it. From then on its changes are added as
 * they come, for as long as that is exact and costs less than to count it again.
 */
#include "query/aggregator.h"

#include "containers/id_table.h"

struct sum {
	int64_t bytes, reported;
	bool is_pending;
};

struct space_sums {
	uint32_t space;
	struct interner *sums; /* from struct blame to struct sum */
	GArray *pending;       /* the ids of those that may differ from what was reported */
	uint64_t visits, allowance;
	uint64_t guessed;
	bool is_stale, is_listed, had_deficit;
};

struct aggregator {
	struct replay *replay;
	struct blamer blamer;
	const struct metric_definition *source;
	blame_visitor *visit;
	void *context;
	bool is_running;
	GHashTable *spaces;	    /* to struct space_sums */
	struct space_sums *current; /* the last one that was looked up; may be NULL */
	GArray *changed;	    /* the ids of the spaces to update, perhaps with repeats */
	uint64_t guessed;
	uint64_t visits; /* of the update in hand */
};

static void space_sums_destroy(void *pointer)
{
	struct space_sums *sums = pointer;

	interner_destroy(sums->sums);
	g_array_unref(sums->pending);
	g_free(sums);
}

static struct space_sums *find_sums(struct aggregator *aggregator, uint32_t space)
{
	if (!aggregator->current || aggregator->current->space != space)
		aggregator->current = id_table_get(aggregator->spaces, space);
	return aggregator->current;
}

static struct space_sums *get_sums(struct aggregator *aggregator, uint32_t space)
{
	if (find_sums(aggregator, space))
		return aggregator->current;
	aggregator->current = g_new(struct space_sums, 1);
	*aggregator->current = (struct space_sums){
		.space = space,
		.sums = interner_create(sizeof(struct blame), sizeof(struct sum)),
		.pending = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.is_stale = !aggregator->source->is_flow,
	};
	g_hash_table_insert(aggregator->spaces, id_key(space), aggregator->current);
	return aggregator->current;
}

static void list_as_changed(struct aggregator *aggregator, struct space_sums *sums)
{
	if (!sums->is_listed)
		g_array_append_val(aggregator->changed, sums->space);
	sums->is_listed = true;
}

static struct sum *pending_sum(struct space_sums *sums, const struct blame *blame)
{
	uint32_t id = interner_add(sums->sums, blame, NULL);
	struct sum *sum = interner_value(sums->sums, id);

	if (!sum->is_pending)
		g_array_append_val(sums->pending, id);
	sum->is_pending = true;
	return sum;
}

static void add(void *context, const struct space *space, const struct blame *blame, int64_t bytes)
{
	struct aggregator *aggregator = context;
	struct space_sums *sums = get_sums(aggregator, space->id);

	list_as_changed(aggregator, sums);
	pending_sum(sums, blame)->bytes += bytes;
	sums->visits++;
}

/* Sets the sums to 0, and forgets those that were reported so. */
static void clear(struct aggregator *aggregator, struct space_sums *sums)
{
	g_autoptr(Interner) old = sums->sums;

	sums->sums = interner_create(sizeof(struct blame), sizeof(struct sum));
	g_array_set_size(sums->pending, 0);
	for (uint32_t id = 0; id < interner_count(old); id++) {
		const struct sum *sum = interner_value(old, id);

		if (sum->reported)
			pending_sum(sums, interner_key(old, id))->reported = sum->reported;
	}
	aggregator->guessed -= sums->guessed;
	sums->guessed = sums->visits = 0;
}

static void report_differences(struct aggregator *aggregator, struct space_sums *sums,
			       const struct space *space)
{
	for (guint i = 0; i < sums->pending->len; i++) {
		uint32_t id = g_array_index(sums->pending, uint32_t, i);
		struct sum *sum = interner_value(sums->sums, id);

		if (sum->bytes != sum->reported)
			aggregator->visit(aggregator->context, space, interner_key(sums->sums, id),
					  sum->bytes - sum->reported);
		*sum = (struct sum){.bytes = sum->bytes, .reported = sum->bytes};
	}
	g_array_set_size(sums->pending, 0);
}

void aggregator_update_space(struct aggregator *aggregator, const struct space *space)
{
	struct space_sums *sums = get_sums(aggregator, space->id);

	if (sums->is_stale) {
		clear(aggregator, sums);
		sums->is_listed = true;
		sums->guessed = blame_space(&aggregator->blamer, space);
		sums->had_deficit = space_has_deficit(space);
		sums->allowance = sums->visits;
		aggregator->guessed += sums->guessed;
		aggregator->visits += sums->visits;
	}
	report_differences(aggregator, sums, space);
	sums->visits = 0;
	sums->is_stale = sums->is_listed = false;
}

uint64_t aggregator_update(struct aggregator *aggregator)
{
	struct ledger *ledger = replay_ledger(aggregator->replay);
	g_autoptr(GPtrArray) all = aggregator->is_running ? NULL : ledger_spaces(ledger);

	aggregator->is_running = true;
	aggregator->visits = 0;
	for (guint i = 0; all && i < all->len; i++)
		aggregator_update_space(aggregator, all->pdata[i]);
	for (guint i = 0; i < aggregator->changed->len; i++) {
		const struct space *space =
			ledger_space(ledger, g_array_index(aggregator->changed, uint32_t, i));

		if (space && space->identity)
			aggregator_update_space(aggregator, space);
	}
	g_array_set_size(aggregator->changed, 0);
	return aggregator->visits;
}

void aggregator_stop(struct aggregator *aggregator)
{
	aggregator->is_running = false;
	aggregator->current = NULL;
	g_hash_table_remove_all(aggregator->spaces);
}

/* Whether the change in hand is to be added to a space's sums, and not left to a new count. */
static bool keeps_up(struct aggregator *aggregator, const struct space *space, bool is_unplaced)
{
	struct space_sums *sums = space ? find_sums(aggregator, space->id) : NULL;

	if (!sums || sums->is_stale)
		return false;
	/* Who loses the pages that left from unknown addresses depends on all the owners. */
	sums->is_stale = sums->visits > sums->allowance || sums->had_deficit ||
			 (is_unplaced && space_has_deficit(space));
	if (sums->is_stale)
		list_as_changed(aggregator, sums);
	return !sums->is_stale;
}

static void on_delta(void *context, const struct space *space, const struct change *change,
		     enum delta_cause cause, const struct holding *delta)
{
	struct aggregator *aggregator = context;

	if (aggregator->source->is_flow ? aggregator->is_running
					: keeps_up(aggregator, space, delta->start == delta->end))
		blame_delta(&aggregator->blamer, space, change, cause, delta);
}

/* What lies in a region that changes is taken off before, and added again after. */
static void add_range(struct aggregator *aggregator, const struct change *change, int sign)
{
	const struct space *space;

	if (change->type < CHANGE_MAP || change->type > CHANGE_ALTER)
		return;
	space = replay_space(aggregator->replay, change->space);
	if (keeps_up(aggregator, space, false))
		blame_range(&aggregator->blamer, space, change->start, change->end, sign);
}

static void before_change(void *aggregator, const struct change *change)
{
	add_range(aggregator, change, -1);
}

static void after_change(void *context, const struct change *change)
{
	struct aggregator *aggregator = context;
	const struct space *entered = NULL;

	add_range(aggregator, change, +1);
	if (change->type >= CHANGE_PROCESS_START && change->type <= CHANGE_PROCESS_RENAME)
		entered = replay_process_space(aggregator->replay, change->process);
	if (entered && aggregator->is_running)
		g_array_append_val(aggregator->changed, entered->id);
}

static void on_leaving(void *context, const struct space *space)
{
	struct aggregator *aggregator = context;
	struct space_sums *sums = find_sums(aggregator, space->id);

	if (!sums)
		return;
	if (!aggregator->source->is_flow)
		clear(aggregator, sums);
	report_differences(aggregator, sums, space);
	aggregator->current = NULL;
	g_hash_table_remove(aggregator->spaces, id_key(space->id));
	g_array_append_val(aggregator->changed, space->id); /* another process may take it over */
}

struct aggregator *aggregator_create(struct replay *replay, enum metric metric, unsigned fields,
				     blame_visitor *visit, void *context)
{
	struct aggregator *aggregator = replay_new(replay, struct aggregator);
	const struct metric_definition *source = &metrics[metrics[metric].source];

	*aggregator = (struct aggregator){
		.replay = replay,
		.blamer = {replay_trace(replay), source->source, fields, add, aggregator},
		.source = source,
		.visit = visit,
		.context = context,
		.spaces = replay_id_table(replay, space_sums_destroy),
		.changed = replay_array(replay, sizeof(uint32_t)),
	};
	if (fields & BLAME_THREAD)
		ledger_track_threads(replay_ledger(replay));
	replay_observe(replay, (struct observer){
				       .context = aggregator,
				       .before = source->is_flow ? NULL : before_change,
				       .after = source->is_flow ? NULL : after_change,
				       .delta = source->is_mapped ? NULL : on_delta,
				       .leaves = on_leaving,
			       });
	return aggregator;
}

uint64_t aggregator_guessed_bytes(const struct aggregator *aggregator)
{
	return aggregator->guessed;
}
