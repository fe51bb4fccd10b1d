/*
 * A space is counted in full when an update first finds it. From then on its changes are added as
 * they come, for as long as that is exact and costs less than to count it again.
 */
#include "query/aggregator.h"

#include "containers/id_table.h"
#include "query/heap/holders.h"
#include "query/sums.h"

struct aggregator {
	struct replay *replay;
	struct blamer blamer;
	const struct metric_definition *source;
	enum measure measure;
	blame_visitor *visit;
	void *context;
	bool is_running;
	GHashTable *spaces;	    /* to struct space_sums */
	struct space_sums *current; /* the last one that was looked up; may be NULL */
	GArray *changed;	    /* the ids of the spaces to update, perhaps with repeats */
	uint64_t guessed;
	uint32_t first_epoch;
	uint64_t altered_start, altered_end; /* by the change in hand */
	uint64_t visits;		     /* of the update in hand */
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
		int64_t difference = pages_of(sum) + sum->estimate - sum->reported;

		if (difference)
			aggregator->visit(aggregator->context, space, interner_key(sums->sums, id),
					  difference);
		sum->reported += difference;
		sum->is_pending = false;
	}
	g_array_set_size(sums->pending, 0);
}

static bool estimates(const struct aggregator *aggregator)
{
	return aggregator->source->is_blocks || aggregator->blamer.fields & BLAME_DIVIDED;
}

static void add_estimate(void *sums, const struct blame *blame, int64_t bytes, double variance)
{
	struct sum *sum = pending_sum(sums, blame);

	sum->estimate += bytes;
	sum->variance += variance;
}

/* Takes the pages of the heaps whose holders are known from their touchers, and divides them. */
static void divide_heaps(struct aggregator *aggregator, struct space_sums *sums,
			 const struct space *space)
{
	int64_t resident[PART_COUNT] = {0}, divided = 0;
	unsigned known;

	for (uint32_t id = 0; id < interner_count(sums->sums); id++)
		resident[((const struct blame *)interner_key(sums->sums, id))->part] +=
			((const struct sum *)interner_value(sums->sums, id))->bytes;
	known = known_heaps(&aggregator->blamer, space, resident);
	for (uint32_t id = 0; id < interner_count(sums->sums); id++) {
		const struct blame *blame = interner_key(sums->sums, id);
		struct sum *sum = interner_value(sums->sums, id);

		if (!(known & 1U << blame->part))
			continue;
		pending_at(sums, id)->estimate = -pages_of(sum);
		divided += blame->epoch >= aggregator->first_epoch ? pages_of(sum) : 0;
	}
	if (known)
		estimate_holders(&aggregator->blamer, space, known, divided,
				 aggregator->first_epoch, add_estimate, sums);
}

/* Each block's share depends on all the others, so estimates are always made anew. */
static void estimate(struct aggregator *aggregator, struct space_sums *sums,
		     const struct space *space)
{
	for (uint32_t id = 0; id < interner_count(sums->sums); id++) {
		struct sum *sum = interner_value(sums->sums, id);

		if (sum->estimate)
			pending_at(sums, id)->estimate = 0;
		sum->variance = 0;
	}
	if (aggregator->source->is_blocks)
		estimate_live(&aggregator->blamer, space, add_estimate, sums);
	else
		divide_heaps(aggregator, sums, space);
	aggregator->visits += space->heap->count + interner_count(sums->sums);
}

static void recount(struct aggregator *aggregator, struct space_sums *sums,
		    const struct space *space)
{
	clear(aggregator, sums);
	sums->is_listed = true;
	sums->guessed = blame_space(&aggregator->blamer, space);
	sums->had_deficit = space_has_deficit(space, aggregator->measure);
	sums->swap_changes = space->swap_changes;
	sums->allowance = sums->visits;
	aggregator->guessed += sums->guessed;
	aggregator->visits += sums->visits;
}

static void update_spaces(struct aggregator *aggregator, const GPtrArray *spaces)
{
	g_autoptr(GPtrArray) all = g_ptr_array_sized_new(spaces->len);

	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];
		struct space_sums *sums = get_sums(aggregator, space->id);

		if (sums->is_stale && !aggregator->source->is_blocks)
			recount(aggregator, sums, space);
		sums->is_stale = false;
		g_ptr_array_add(all, sums);
	}
	if (aggregator->measure & MEASURE_ONCE)
		aggregator->visits += divide_shared(&aggregator->blamer, spaces, all);
	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];
		struct space_sums *sums = all->pdata[i];

		if (space->heap && estimates(aggregator))
			estimate(aggregator, sums, space);
		report_differences(aggregator, sums, space);
		sums->visits = 0;
		sums->is_listed = false;
	}
}

uint64_t aggregator_update_space(struct aggregator *aggregator, const struct space *space)
{
	aggregator->visits = 0;
	update_spaces(aggregator, &(GPtrArray){(void **)&space, 1});
	/* Its shares were rounded apart from the others'. */
	if (aggregator->is_running && aggregator->measure & MEASURE_ONCE &&
	    !aggregator->changed->len)
		g_array_append_val(aggregator->changed, space->id);
	return aggregator->visits;
}

static void forget_space(struct aggregator *aggregator, uint32_t space)
{
	aggregator->current = NULL;
	g_hash_table_remove(aggregator->spaces, id_key(space));
}

uint64_t aggregator_count_space(struct aggregator *aggregator, const struct space *space)
{
	aggregator->guessed = 0;
	aggregator_update_space(aggregator, space);
	forget_space(aggregator, space->id);
	return aggregator->guessed;
}

uint64_t aggregator_update(struct aggregator *aggregator)
{
	struct ledger *ledger = replay_ledger(aggregator->replay);
	bool takes_all = !aggregator->is_running ||
			 (aggregator->measure & MEASURE_ONCE && aggregator->changed->len);
	g_autoptr(GPtrArray) spaces = takes_all ? ledger_spaces(ledger) : g_ptr_array_new();

	aggregator->is_running = true;
	aggregator->visits = 0;
	for (guint i = 0; !takes_all && i < aggregator->changed->len; i++) {
		const struct space *space =
			ledger_space(ledger, g_array_index(aggregator->changed, uint32_t, i));

		if (space && space->identity)
			g_ptr_array_add(spaces, (void *)space);
	}
	update_spaces(aggregator, spaces);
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
	sums->is_stale =
		sums->visits > sums->allowance || sums->had_deficit ||
		(is_unplaced && space_has_deficit(space, aggregator->measure)) ||
		(aggregator->measure & MEASURE_SWAP && sums->swap_changes != space->swap_changes);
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

/* What lies in a range whose region or part changes is taken off before, and added again after. */
static void add_altered(struct aggregator *aggregator, uint32_t id, int sign)
{
	const struct space *space;

	if (aggregator->altered_start == aggregator->altered_end || aggregator->source->is_blocks)
		return;
	space = replay_space(aggregator->replay, id);
	if (keeps_up(aggregator, space, false))
		blame_range(&aggregator->blamer, space, aggregator->altered_start,
			    aggregator->altered_end, sign);
}

static bool alters_regions(const struct change *change)
{
	return change->type >= CHANGE_MAP && change->type <= CHANGE_ALTER;
}

static void before_change(void *context, const struct change *change)
{
	struct aggregator *aggregator = context;

	aggregator->altered_start = alters_regions(change) ? change->start : 0;
	aggregator->altered_end = alters_regions(change) ? change->end : 0;
	if ((change->type == CHANGE_BLOCK || change->type == CHANGE_ARENA ||
	     change->type == CHANGE_HEAP_RANGE) &&
	    aggregator->blamer.fields & BLAME_PART && find_sums(aggregator, change->space))
		space_new_heap_range(replay_space(aggregator->replay, change->space), change,
				     &aggregator->altered_start, &aggregator->altered_end);
	add_altered(aggregator, change->space, -1);
}

static void after_change(void *context, const struct change *change)
{
	struct aggregator *aggregator = context;
	bool alters_heap = change->type >= CHANGE_SAMPLING || alters_regions(change);

	add_altered(aggregator, change->space, +1);
	if (aggregator->measure & MEASURE_SWAP)
		keeps_up(aggregator, replay_space(aggregator->replay, change->space), false);
	if (((alters_heap && estimates(aggregator)) || change->type == CHANGE_SAME_PAGES) &&
	    find_sums(aggregator, change->space))
		list_as_changed(aggregator, aggregator->current);
}

static void on_entering(void *context, const struct space *space)
{
	struct aggregator *aggregator = context;

	if (aggregator->is_running)
		g_array_append_val(aggregator->changed, space->id);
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
	forget_space(aggregator, space->id);
	g_array_append_val(aggregator->changed, space->id); /* its sharers get its part */
}

struct aggregator *aggregator_create(struct replay *replay, enum metric metric, unsigned fields,
				     blame_visitor *visit, void *context)
{
	struct aggregator *aggregator = replay_new(replay, struct aggregator);
	const struct metric_definition *source = &metrics[metrics[metric].source];

	*aggregator = (struct aggregator){
		.replay = replay,
		.blamer = {replay_trace(replay), source->source, fields, add, aggregator,
			   replay_keep(replay, part_finder_create(replay_trace(replay)),
				       (GDestroyNotify)part_finder_destroy)},
		.source = source,
		.visit = visit,
		.context = context,
		.spaces = replay_id_table(replay, space_sums_destroy),
		.changed = replay_array(replay, sizeof(uint32_t)),
	};
	aggregator->measure = blamer_measure(&aggregator->blamer);
	if (aggregator->measure & MEASURE_ONCE)
		ledger_track_sharing(replay_ledger(replay));
	if (fields & BLAME_THREAD)
		ledger_track_threads(replay_ledger(replay));
	replay_observe(replay,
		       (struct observer){
			       .context = aggregator,
			       .before = source->is_flow ? NULL : before_change,
			       .after = source->is_flow ? NULL : after_change,
			       .delta = source->is_mapped || source->is_blocks ? NULL : on_delta,
			       .enters = source->is_flow ? NULL : on_entering,
			       .leaves = on_leaving,
		       });
	return aggregator;
}

void aggregator_set_first_epoch(struct aggregator *aggregator, uint32_t epoch)
{
	aggregator->first_epoch = epoch;
}

void aggregator_variances(const struct aggregator *aggregator, variance_visitor *visit,
			  void *context)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(aggregator->replay));

	for (guint i = 0; i < spaces->len && estimates(aggregator); i++) {
		const struct space *space = spaces->pdata[i];
		const struct space_sums *sums = id_table_get(aggregator->spaces, space->id);

		for (uint32_t id = 0; sums && id < interner_count(sums->sums); id++) {
			const struct sum *sum = interner_value(sums->sums, id);

			if (sum->variance > 0)
				visit(context, space, interner_key(sums->sums, id), sum->variance);
		}
	}
}

uint64_t aggregator_guessed_bytes(const struct aggregator *aggregator)
{
	return aggregator->guessed;
}
