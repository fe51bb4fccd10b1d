/* The pages that a space has in swap. They keep their owners' tags. */
#include "ledger/state.h"

bool space_next_swapped(const struct space *space, uint64_t start, uint64_t end,
			struct holding *holding)
{
	const struct space_state *state = (const struct space_state *)space;
	struct page_run run;

	if (!state->swapped || start >= end || !page_map_next(state->swapped, start, end, &run))
		return false;
	*holding = (struct holding){run.start, run.end, (int64_t)(run.end - run.start),
				    tag_owner(state->owners, run.tag)};
	holding->owner.flags |= PAGES_SWAPPED;
	return true;
}

int64_t space_unplaced_swap(const struct space *space)
{
	return space->totals.swap - ((const struct space_state *)space)->in_swap[KIND_ANON];
}

void swap_count(struct ledger *ledger, struct space_state *space)
{
	int64_t bytes = ledger->change->amount.pages * (int64_t)PAGE_BYTES;

	ledger->bytes_counted += ABS(bytes);
	space->space.swap_changes++;
	space->space.totals.swap += bytes;
	if (space->space.identity)
		ledger->totals.swap += bytes;
}

/* The kernel counts no shared memory in swap, so its total is that of the pages. */
static void count_placed(struct ledger *ledger, struct space_state *space, enum page_kind kind,
			 int64_t bytes)
{
	space->space.swap_changes++;
	space->in_swap[kind] += bytes;
	space->space.totals.swapped_shmem = space->in_swap[KIND_SHMEM];
	if (space->space.identity && kind == KIND_SHMEM)
		ledger->totals.swapped_shmem += bytes;
}

void swap_put(struct ledger *ledger, struct space_state *space, uint64_t start, uint64_t end,
	      uint32_t tag)
{
	if (start >= end || !tag || tag_kind(tag) == KIND_FILE)
		return;
	if (!space->swapped)
		space->swapped = page_map_create();
	page_map_set(space->swapped, start, end,
		     tag & ~((PAGES_HUGE | PAGES_LAZY_FREE) << TAG_FLAGS_SHIFT));
	count_placed(ledger, space, tag_kind(tag), (int64_t)(end - start));
}

void swap_remove(struct ledger *ledger, struct space_state *space, uint64_t start, uint64_t end)
{
	struct holding pages = {.end = start};

	while (space_next_swapped(&space->space, pages.end, end, &pages))
		count_placed(ledger, space, pages.owner.kind, -pages.bytes);
	if (pages.end != start)
		page_map_set(space->swapped, start, end, 0);
}

void swap_move(struct ledger *ledger, struct space_state *space)
{
	const struct change *change = ledger->change;

	if (!space->swapped)
		return;
	swap_remove(ledger, space, change->move.to,
		    change->move.to + (change->end - change->start));
	page_map_move(space->swapped, change->start, change->end, change->move.to);
	space->space.swap_changes++;
}

/* Pages that the ledger has, in swap or not, stay as they are. */
void swap_add_found(struct ledger *ledger, struct space_state *space)
{
	const struct change *change = ledger->change;
	struct owner owner = {change->stack, ledger->tracks_threads ? change->tid : 0, change->kind,
			      .flags = change->flags & OWNER_FLAGS};
	uint32_t tag = owner_tag(space->owners, &owner);

	ledger->bytes_counted += change->end - change->start;
	for (uint64_t start = change->start; start < change->end;) {
		struct holding known = {change->end, .end = change->end};

		space_next_resident(&space->space, start, change->end, &known);
		space_next_swapped(&space->space, start, known.start, &known);
		swap_put(ledger, space, start, known.start, tag);
		start = known.end;
	}
}
