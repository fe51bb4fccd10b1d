/* The changes that move pages, and what the observer hears of them. */
#include "ledger/state.h"

#define NOT_NEW (PAGES_BASELINE | PAGES_SETTLED)

static struct holding holding_of(uint64_t start, uint64_t end, struct owner owner)
{
	return (struct holding){start, end, (int64_t)(end - start), owner};
}

/* The owner has only what `mask` leaves of its tag. */
static inline bool next_holding(const struct space_state *space, uint64_t start, uint64_t end,
				uint32_t mask, struct holding *holding)
{
	struct page_run run;

	if (start >= end || !page_map_next_masked(space->pages, start, end, mask, &run))
		return false;
	*holding = holding_of(run.start, run.end, tag_owner(space->owners, run.tag & mask));
	return true;
}

bool space_next_pages(const struct space *space, uint64_t start, uint64_t end,
		      struct holding *holding)
{
	return next_holding((const struct space_state *)space, start, end, UINT32_MAX, holding);
}

bool space_next_resident(const struct space *space, uint64_t start, uint64_t end,
			 struct holding *holding)
{
	return next_holding((const struct space_state *)space, start, end,
			    TAG_KIND_MASK | PAGES_WRITTEN << TAG_FLAGS_SHIFT, holding);
}

static bool is_observed(const struct ledger *ledger, const struct space_state *space)
{
	return ledger->observer && space->space.identity;
}

static inline void notify(struct ledger *ledger, struct space_state *space, enum delta_cause cause,
			  const struct holding *holding, int sign)
{
	if (is_observed(ledger, space) && holding->bytes)
		ledger->observer(ledger->context, &space->space, ledger->change, cause,
				 &(struct holding){holding->start, holding->end,
						   sign * holding->bytes, holding->owner});
}

static void add_resident(struct ledger *ledger, struct space_state *space, enum page_kind kind,
			 int64_t bytes)
{
	space->space.totals.resident[kind] += bytes;
	if (space->space.identity)
		ledger->totals.resident[kind] += bytes;
}

/* Counts a gain or a loss of pages, which the caller puts into the page map. */
static inline void count_pages(struct ledger *ledger, struct space_state *space,
			       enum delta_cause cause, const struct holding *pages, int sign)
{
	space->in_pages[pages->owner.kind] += sign * pages->bytes;
	add_resident(ledger, space, pages->owner.kind, sign * pages->bytes);
	notify(ledger, space, cause, pages, sign);
}

/* Counts the loss of the pages in a range, and returns whether there were any. */
static inline bool count_removed(struct ledger *ledger, struct space_state *space, uint64_t start,
				 uint64_t end, enum delta_cause cause)
{
	uint32_t mask = is_observed(ledger, space) ? UINT32_MAX : TAG_KIND_MASK;
	struct holding pages = {.end = start};

	while (next_holding(space, pages.end, end, mask, &pages))
		count_pages(ledger, space, cause, &pages, -1);
	return pages.end != start;
}

static inline struct owner new_owner(const struct ledger *ledger, const struct space_state *space)
{
	const struct change *change = ledger->change;

	return (struct owner){
		.stack = change->stack,
		.tid = ledger->tracks_threads ? change->tid : 0,
		.kind = change->kind,
		.flags = change->flags & OWNER_FLAGS,
		.epoch = space->space.identity && !(change->flags & NOT_NEW) ? ledger->epoch : 0,
	};
}

static inline void put(struct ledger *ledger, struct space_state *space, enum delta_cause cause,
		       const struct holding *pages)
{
	uint32_t tag = owner_tag(space->owners, &pages->owner);

	ledger->has_too_many_owners |= !tag;
	page_map_set(space->pages, pages->start, pages->end, tag);
	count_pages(ledger, space, cause, pages, +1);
}

/* Gives the first of `pages` the epochs in which they came as unplaced, and takes them off it. */
static void put_settled(struct ledger *ledger, struct space_state *space, struct holding *pages)
{
	while (space->settling && space->settling->len && pages->bytes) {
		struct holding *newest =
			&g_array_index(space->settling, struct holding, space->settling->len - 1);
		struct holding settled =
			holding_of(pages->start, pages->start + MIN(pages->bytes, newest->bytes),
				   pages->owner);

		settled.owner.epoch = newest->owner.epoch;
		put(ledger, space, DELTA_RESTATED, &settled);
		newest->bytes -= settled.bytes;
		g_array_set_size(space->settling, space->settling->len - !newest->bytes);
		*pages = holding_of(settled.end, pages->end, pages->owner);
	}
}

static void put_new(struct ledger *ledger, struct space_state *space, enum delta_cause cause,
		    uint64_t start, uint64_t end)
{
	struct holding pages = holding_of(start, end, new_owner(ledger, space));

	if (ledger->change->flags & PAGES_SETTLED)
		put_settled(ledger, space, &pages);
	put(ledger, space, cause, &pages);
}

void pages_fill(struct ledger *ledger, struct space_state *space)
{
	const struct change *change = ledger->change;
	enum delta_cause cause = change->flags & NOT_NEW ? DELTA_RESTATED : DELTA_FILLED;
	struct page_run back = {.end = change->start};
	uint64_t start = change->start;

	ledger->bytes_counted += change->end - change->start;
	count_removed(ledger, space, change->start, change->end, DELTA_REPLACED);
	while (change->flags & PAGES_SWAPPED && space->swapped &&
	       page_map_next(space->swapped, back.end, change->end, &back)) {
		struct holding pages =
			holding_of(back.start, back.end, tag_owner(space->owners, back.tag));

		if (pages.owner.kind != change->kind)
			continue;
		put_new(ledger, space, cause, start, back.start);
		page_map_set(space->pages, back.start, back.end, back.tag);
		count_pages(ledger, space, cause, &pages, +1);
		start = back.end;
	}
	put_new(ledger, space, cause, start, change->end);
	if (space->swapped)
		swap_remove(ledger, space, change->start, change->end);
}

void pages_drop(struct ledger *ledger, struct space_state *space)
{
	const struct change *change = ledger->change;
	struct page_run run = {.end = change->start};

	if (!(change->flags & PAGES_SWAPPED))
		swap_remove(ledger, space, change->start, change->end);
	while (change->flags & PAGES_SWAPPED &&
	       page_map_next(space->pages, run.end, change->end, &run))
		swap_put(ledger, space, run.start, run.end, run.tag);
	if (count_removed(ledger, space, change->start, change->end,
			  change->flags & NOT_NEW ? DELTA_RESTATED : DELTA_RELEASED))
		page_map_set(space->pages, change->start, change->end, 0);
}

void pages_move(struct ledger *ledger, struct space_state *space)
{
	const struct change *change = ledger->change;
	uint64_t distance = change->move.to - change->start;
	struct holding pages = {.end = change->start};

	count_removed(ledger, space, change->move.to, change->end + distance, DELTA_RELEASED);
	while (is_observed(ledger, space) &&
	       space_next_pages(&space->space, pages.end, change->end, &pages)) {
		struct holding moved =
			holding_of(pages.start + distance, pages.end + distance, pages.owner);

		notify(ledger, space, DELTA_RESTATED, &pages, -1);
		notify(ledger, space, DELTA_RESTATED, &moved, +1);
	}
	page_map_move(space->pages, change->start, change->end, change->move.to);
	swap_move(ledger, space);
}

void pages_flag(struct ledger *ledger, struct space_state *space)
{
	const struct change *change = ledger->change;
	uint32_t flags = change->flags & (PAGES_WRITTEN | PAGES_LAZY_FREE);
	struct page_run run = {.end = change->start};

	while (page_map_next(space->pages, run.end, change->end, &run)) {
		struct holding pages =
			holding_of(run.start, run.end, tag_owner(space->owners, run.tag));

		if ((pages.owner.flags & flags) == flags)
			continue;
		count_pages(ledger, space, DELTA_RESTATED, &pages, -1);
		pages.owner.flags |= flags;
		page_map_set(space->pages, run.start, run.end, run.tag | flags << TAG_FLAGS_SHIFT);
		count_pages(ledger, space, DELTA_RESTATED, &pages, +1);
	}
}

static int compare_unplaced(const void *left, const void *right, void *context G_GNUC_UNUSED)
{
	const struct owner *a = left, *b = right;

	if (a->stack != b->stack)
		return (int)a->stack - (int)b->stack;
	return a->kind != b->kind ? (int)a->kind - (int)b->kind : (int)a->epoch - (int)b->epoch;
}

/* The oldest entry of the owner's stack and kind, or NULL. All of those have one sign. */
static struct holding *oldest_unplaced(const struct space_state *space, struct owner owner)
{
	GTreeNode *node;
	struct holding *entry;

	owner.epoch = 0;
	node = g_tree_lower_bound(space->unplaced, &owner);
	entry = node ? g_tree_node_value(node) : NULL;
	return entry && entry->owner.stack == owner.stack && entry->owner.kind == owner.kind ? entry
											     : NULL;
}

static void add_to_unplaced(struct ledger *ledger, struct space_state *space, struct owner owner,
			    int64_t bytes)
{
	enum delta_cause cause = bytes > 0 ? DELTA_FILLED : DELTA_RELEASED;
	struct holding *entry = g_tree_lookup(space->unplaced, &owner);

	if (!entry) {
		const struct holding *oldest = oldest_unplaced(space, owner);

		/* One thread for all epochs, or their number would decide who is blamed. */
		owner.tid = oldest ? oldest->owner.tid : owner.tid;
		owner.flags = 0;
		entry = g_memdup2(&(struct holding){.owner = owner}, sizeof(*entry));
		g_tree_insert(space->unplaced, &entry->owner, entry);
	}
	space->deficits += (entry->bytes + bytes < 0) - (entry->bytes < 0);
	entry->bytes += bytes;
	add_resident(ledger, space, owner.kind, bytes);
	notify(ledger, space, ledger->change->flags & NOT_NEW ? DELTA_RESTATED : cause,
	       &(struct holding){0, 0, bytes, entry->owner}, +1);
	if (!entry->bytes)
		g_tree_remove(space->unplaced, &owner);
}

void pages_add_unplaced(struct ledger *ledger, struct space_state *space)
{
	int64_t bytes = ledger->change->amount.pages * (int64_t)PAGE_BYTES;
	struct owner owner = new_owner(ledger, space);
	struct holding *oldest;

	if (!space->unplaced) {
		space->unplaced = g_tree_new_full(compare_unplaced, NULL, NULL, g_free);
		space->settling = g_array_new(FALSE, FALSE, sizeof(struct holding));
	}
	ledger->bytes_counted += ABS(bytes);
	g_array_set_size(space->settling, 0);
	while (bytes && (oldest = oldest_unplaced(space, owner)) &&
	       (oldest->bytes < 0) != (bytes < 0)) {
		int64_t part = ABS(bytes) < ABS(oldest->bytes) ? bytes : -oldest->bytes;

		if (oldest->owner.epoch && ledger->change->flags & PAGES_SETTLED)
			g_array_append_vals(space->settling,
					    &(struct holding){0, 0, -part, oldest->owner}, 1);
		add_to_unplaced(ledger, space, oldest->owner, part);
		bytes -= part;
	}
	if (bytes < 0)
		owner.epoch = 0;
	if (bytes)
		add_to_unplaced(ledger, space, owner, bytes);
}
