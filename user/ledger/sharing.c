/*
 * Which pages are the same. A file's page is known by its offset, and an anonymous one by the fork
 * that first shared it. A page with no origin is its space's own.
 */
#include "ledger/origins.h"

static uint64_t object_of(uint64_t number, enum page_kind kind)
{
	return number * KIND_COUNT + kind;
}

static void adopt_run(struct space_sharing *space, const struct holding *pages,
		      const struct origin *origin)
{
	for (uint64_t at = pages->start; at < pages->end;) {
		struct origin_run run = {pages->end, .end = pages->end};
		uint64_t own_end;

		next_origin(space, at, pages->end, &run);
		own_end = run.origin && run.origin->is_copy ? run.end : run.start;
		if (at < own_end) {
			tallies_take_out(space, at, own_end);
			origins_set(space, at, own_end, *origin);
			tallies_put_back(space, at, own_end);
		}
		at = run.end;
	}
}

/* Gives an origin to those pages of its kind that have none, or are copies. */
static void adopt(struct space_sharing *space, uint64_t start, uint64_t end, struct origin origin)
{
	for (struct holding pages = {.end = start}; next_pages_anywhere(space, start, end, &pages);)
		if (pages.owner.kind == origin.kind)
			adopt_run(space, &pages, &origin);
}

static struct origin anonymous_origin(uint64_t source, uint32_t generation)
{
	return (struct origin){.object = object_of(source << 32 | generation, KIND_ANON)};
}

static struct origin new_fork(struct sharing *sharing)
{
	return anonymous_origin(++sharing->sources, 0);
}

static void adopt_files(struct space_sharing *space, uint64_t start, uint64_t end)
{
	const struct region_map *regions = space->space->regions;

	for (const struct region *region = region_map_next(regions, start);
	     region && region->start < end; region = region_map_next(regions, region->end)) {
		enum page_kind kind = region->flags & REGION_SHMEM ? KIND_SHMEM : KIND_FILE;
		/* The kernel's own pages, as in [vdso], have only a label. */
		uint64_t number = region->file ? region->contents ?: region->file
					       : (uint64_t)region->label << 32;

		if (number && region->offset % PAGE_BYTES == 0 &&
		    region->offset <= UINT64_MAX - (region->end - region->start))
			adopt(space, MAX(start, region->start), MIN(end, region->end),
			      (struct origin){object_of(number, kind),
					      region->offset - region->start, .kind = kind});
	}
}

/* An origin for each fork would leave a server that leaks with one for each page. */
static void adopt_again(struct space_sharing *space, uint64_t start, uint64_t end)
{
	while (start < end) {
		struct page_run run = {end, end, 0};

		page_map_next(space->generations, start, end, &run);
		if (run.start > start)
			run = (struct page_run){start, run.start, 0};
		page_map_set(space->generations, run.start, run.end, run.tag + 1);
		adopt(space, run.start, run.end, anonymous_origin(space->source, run.tag + 1));
		start = run.end;
	}
}

static void adopt_unforked(struct space_sharing *space)
{
	struct page_run run = {0};

	if (!space->generations) {
		space->generations = page_map_create();
		space->source = ++space->sharing->sources;
	}
	if (!space->unforked)
		adopt(space, 0, UINT64_MAX, anonymous_origin(space->source, 0));
	while (space->unforked && page_map_next(space->unforked, run.end, UINT64_MAX, &run))
		adopt_again(space, run.start, run.end);
	page_map_destroy(space->unforked);
	space->unforked = page_map_create();
}

struct space_sharing *space_sharing_create(struct sharing *sharing, const struct space *space,
					   struct space_sharing *parent)
{
	struct space_sharing *child = g_new(struct space_sharing, 1);

	if (parent)
		adopt_unforked(parent);
	*child = (struct space_sharing){
		.sharing = sharing,
		.space = space,
		.origins = parent ? page_map_clone(parent->origins) : page_map_create(),
		.unforked = parent ? page_map_create() : NULL,
	};
	if (parent)
		tallies_fork(child, parent);
	return child;
}

void space_sharing_destroy(struct space_sharing *space)
{
	if (!space)
		return;
	page_map_destroy(space->origins);
	page_map_destroy(space->unforked);
	page_map_destroy(space->generations);
	page_map_destroy(space->counted);
	g_free(space);
}

static void note_repeats(struct ledger *ledger)
{
	ledger->totals.repeats = *sharers_repeats(ledger->sharing->sharers);
}

void sharing_count_space(struct ledger *ledger, struct space_sharing *space)
{
	tallies_set(space, TALLY_ALL, space->space->identity ? ledger->sharing->sharers : NULL);
	note_repeats(ledger);
}

void sharing_set_group(struct space_sharing *space, enum tally tally, struct sharers *group)
{
	tallies_set(space, tally, group);
}

void sharing_end_space(struct space_sharing *space)
{
	tallies_end(space);
}

/* Gives the pages at `to` the origins that `from` has in a range. */
static void copy_origins(struct space_sharing *space, uint64_t to, const struct space_sharing *from,
			 uint64_t start, uint64_t end)
{
	for (struct origin_run run = {.end = start}; next_origin(from, run.end, end, &run);) {
		struct origin origin = *run.origin;

		origin.shift -= to - start;
		origins_set(space, run.start + (to - start), run.end + (to - start), origin);
	}
}

static void note_copies(struct space_sharing *space, uint64_t start, uint64_t end)
{
	for (struct origin_run run = {.end = start}; next_origin(space, run.end, end, &run);) {
		struct origin origin = *run.origin;

		origin.is_copy = true;
		if (origin.kind == KIND_ANON)
			origins_set(space, run.start, run.end, origin);
		else
			origins_forget(space, run.start, run.end);
	}
}

static void change_origins(struct space_sharing *space, const struct change *change)
{
	uint64_t start = change->start, end = change->end;

	if (change->type == CHANGE_MOVE) {
		origins_forget(space, change->move.to, change->move.to + (end - start));
		copy_origins(space, change->move.to, space, start, end);
		origins_forget(space, start, end);
	} else if (change->type == CHANGE_IN_SWAP || change->flags & PAGES_SWAPPED) {
		return;
	} else if (change->type == CHANGE_FILL && change->kind == KIND_ANON &&
		   change->flags & PAGES_COPIED) {
		note_copies(space, start, end);
	} else {
		origins_forget(space, start, end);
	}
}

static void note_unforked(struct space_sharing *space, uint64_t start, uint64_t end)
{
	if (space->unforked)
		page_map_set(space->unforked, start, end, 1);
}

void sharing_apply(struct ledger *ledger, struct space_state *state, space_change *apply)
{
	const struct change *change = ledger->change;
	struct space_sharing *space = state->sharing;
	uint64_t start = change->start, end = change->end;
	uint64_t to = change->type == CHANGE_MOVE ? change->move.to : start, length = end - start;
	struct origin_run run;
	bool has_origins = change->type == CHANGE_MOVE ||
			   (change->type != CHANGE_MAP && next_origin(space, start, end, &run));

	if (has_origins) {
		tallies_take_out(space, start, end);
		if (to != start)
			tallies_take_out(space, to, to + length);
		change_origins(space, change);
	}
	apply(ledger, state);
	if (has_origins)
		tallies_put_back(space, to, to + length);
	/* Pages can come ahead of their region. */
	if (change->type == CHANGE_MAP ||
	    (change->type != CHANGE_MOVE && change->kind != KIND_ANON))
		adopt_files(space, start, end);
	else if (change->type != CHANGE_DROP)
		note_unforked(space, to, to + length);
	note_repeats(ledger);
}

static void forget_anonymous(struct space_sharing *space, uint64_t start, uint64_t end)
{
	for (struct origin_run run = {.end = start}; next_origin(space, run.end, end, &run);)
		if (run.origin->kind == KIND_ANON)
			origins_forget(space, run.start, run.end);
	note_unforked(space, start, end);
}

void sharing_join(struct ledger *ledger, struct space_sharing *space, struct space_sharing *other)
{
	const struct change *change = ledger->change;
	uint64_t start = change->same.address, end = start + (change->end - change->start);

	if (other)
		adopt(other, start, end, new_fork(ledger->sharing));
	tallies_take_out(space, change->start, change->end);
	if (other)
		copy_origins(space, change->start, other, start, end);
	else
		forget_anonymous(space, change->start, change->end);
	tallies_put_back(space, change->start, change->end);
	note_repeats(ledger);
}

static bool next_repeated(const struct sharers *sharers, struct object_range range,
			  enum measure measure, struct page_run *found)
{
	for (struct page_run run; sharers_next(sharers, &range, measure, &run);
	     range.start = run.end)
		if (run.tag > 1) {
			*found = run;
			return true;
		}
	return false;
}

/* The first run that is there in another version too: as the original, or as a second copy. */
static bool next_doubled(const struct sharing *sharing, struct object_range range,
			 struct page_run *found)
{
	bool has_original = sharers_next(sharing->sharers, &range, MEASURE_SWAP, found);

	if (has_original)
		range.end = found->start;
	return next_repeated(sharing->copies, range, MEASURE_RSS, found) || has_original;
}

static bool next_held(const struct space *of, uint64_t start, uint64_t end, enum measure measure,
		      bool is_copy, struct page_run *held)
{
	const struct space_sharing *space = ((const struct space_state *)of)->sharing;

	if (!space)
		return false;
	tallies_settle(space->sharing);
	for (struct origin_run run = {.end = start}; next_origin(space, run.end, end, &run);) {
		struct object_range range = in_object(run.origin, run.start, run.end);

		if (run.origin->is_copy == is_copy &&
		    (is_copy ? next_doubled(space->sharing, range, held)
			     : next_repeated(space->sharing->sharers, range, measure, held))) {
			held->start -= run.origin->shift;
			held->end -= run.origin->shift;
			return true;
		}
	}
	return false;
}

bool space_next_shared(const struct space *space, uint64_t start, uint64_t end,
		       enum measure measure, struct page_run *run)
{
	return next_held(space, start, end, measure, false, run);
}

bool space_next_copies(const struct space *space, uint64_t start, uint64_t end,
		       struct page_run *run)
{
	return next_held(space, start, end, MEASURE_SWAP, true, run);
}
