/*
 * Pages in swap. No event says which page leaves: a scan finds it there, or its fault brings it
 * back first. Either way it is matched with a loss, like any page that has gone.
 */
#include "resolve/handlers.h"

/* Between audits of shared memory. At some 50 µs for a table, they take 2% of a CPU in all. */
#define MIN_SHMEM_PAUSE (500 * NS_PER_MS)
#define PAUSE_FOR_TABLE (5 * NS_PER_MS / 2)

/* Finds the first part of a range that has no page, resident or in swap. */
static bool next_unknown(const struct tracked_space *space, struct va_range range,
			 struct va_range *part)
{
	while (range.start < range.end) {
		struct holding known = {.start = range.end};

		space_next_resident(space->state, range.start, range.end, &known);
		space_next_swapped(space->state, range.start, known.start, &known);
		*part = (struct va_range){range.start, known.start};
		if (part->start < part->end)
			return true;
		range.start = known.end;
	}
	return false;
}

static void keep_if_first(struct holding *first, const struct holding *pages)
{
	if (pages->start < first->start && pages->owner.kind == KIND_SHMEM &&
	    pages->owner.stack != STACK_UNATTRIBUTED)
		*first = *pages;
}

/* The first pages of a range in the spaces that map the same there, as forks do; or its end. */
static struct holding find_in_relatives(const struct tracked_space *space, struct va_range range)
{
	const struct region *region = region_map_find(space->state->regions, range.start);
	struct holding first = {.start = range.end}, pages;
	const struct tracked_space *other;
	GHashTableIter each;

	g_hash_table_iter_init(&each, space->resolver->spaces);
	while (region && first.start > range.start &&
	       g_hash_table_iter_next(&each, NULL, (void **)&other)) {
		const struct region *twin = region_map_find(other->state->regions, range.start);

		if (!twin || twin->file != region->file ||
		    twin->offset - twin->start != region->offset - region->start)
			continue;
		if (space_next_swapped(other->state, range.start, MIN(range.end, twin->end),
				       &pages))
			keep_if_first(&first, &pages);
		if (space_next_pages(other->state, range.start, MIN(range.end, twin->end), &pages))
			keep_if_first(&first, &pages);
	}
	return first;
}

/* Adds the first pages of a range that the ledger has never heard of, and returns their end. */
static uint64_t add_unknown(struct tracked_space *space, struct found_pages found)
{
	struct actor owner = unknown_actor(space);
	struct change change;

	if (found.kind == KIND_SHMEM) {
		struct holding known = find_in_relatives(space, found.range);
		bool is_known = known.start == found.range.start;

		owner.stack = is_known ? known.owner.stack : owner.stack;
		found.range.end = is_known ? known.end : known.start;
	}
	change = pages_change(&found, owner);
	change.type = CHANGE_IN_SWAP;
	space_emit(space, &change);
	return found.range.end;
}

void reconcile_in_swap(struct tracked_space *space, struct found_pages found)
{
	const struct va_range range = found.range;
	struct found_pages gain = found, loss = found;
	struct holding run = {.end = range.start};
	struct va_range rest;

	/* A private mapping's copy has taken the place of the file's page. */
	if (found.kind == KIND_ANON)
		emit_freed_in_swap(space, range, KIND_SHMEM, found.flags, unknown_actor(space));
	/* Pages may have come and gone before any scan passed, as under a large MAP_POPULATE. */
	gain.direction = GAINS;
	gain.if_expected = true;
	for (rest = range;
	     has_unaudited(space, found.kind, LOSSES) && next_unknown(space, rest, &gain.range);
	     rest.start = gain.range.end)
		reconcile(space, &gain);
	loss.direction = LOSSES;
	while (space_next_resident(space->state, run.end, range.end, &run)) {
		loss.range = range_of(&run);
		loss.kind = run.owner.kind;
		loss.flags = found.flags | (loss.kind == found.kind ? PAGES_SWAPPED : 0);
		reconcile(space, &loss);
	}
	for (rest = range; next_unknown(space, rest, &gain.range);)
		rest.start = add_unknown(space, gain);
}

bool has_vanished_before(struct tracked_space *space, struct va_range *range)
{
	struct page_run run = {.start = range->end};

	if (!space->swap.vanished)
		space->swap.vanished = page_map_create();
	page_map_next(space->swap.vanished, range->start, range->end, &run);
	if (run.start == range->start) {
		range->end = run.end;
		return true;
	}
	range->end = run.start;
	page_map_set(space->swap.vanished, range->start, range->end, 1);
	return false;
}

void note_scan_end(struct tracked_space *space, const struct range_event *event)
{
	if (!(event->head.flags & SCAN_SWAPPED_SHMEM))
		return;
	space->swap.has_shmem = true;
	if (!space->swap.shmem_due)
		space->swap.shmem_due = space_now(space);
	check_later(space);
}

void plan_shmem_audit(struct tracked_space *space)
{
	struct swap_state *swap = &space->swap;
	uint64_t pause =
		swap->tables * PAUSE_FOR_TABLE * g_hash_table_size(space->resolver->to_check);

	swap->shmem_due = swap->has_shmem ? space_now(space) + MAX(pause, MIN_SHMEM_PAUSE) : 0;
	swap->has_shmem = false;
	swap->tables = 0;
}
