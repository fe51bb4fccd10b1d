/* What one space has lost and gained: regions, pages, amounts and blocks. */
#include "ledger/restate.h"
#include "ledger/state.h"

typedef bool page_finder(const struct space *space, uint64_t start, uint64_t end,
			 struct holding *holding);

/* The pages that `find` gives in one space, and not in the other. */
struct page_difference {
	page_finder *find;
	bool heeds_owners;
	enum change_type type;
};

static bool same_mapping(const struct region *a, const struct region *b)
{
	return a->flags == b->flags && a->label == b->label && a->file == b->file &&
	       a->contents == b->contents && a->stack == b->stack && a->tid == b->tid &&
	       (!a->file || a->offset - a->start == b->offset - b->start);
}

bool next_other_region(const struct region_map *map, const struct region_map *other,
		       struct region *part)
{
	for (const struct region *next; (next = region_map_next(map, part->end));) {
		uint64_t start = MAX(next->start, part->end);
		const struct region *theirs;

		*part = *next;
		part->offset += part->file ? start - part->start : 0;
		part->start = start;
		theirs = other ? region_map_next(other, start) : NULL;
		if (!theirs)
			return true;
		part->end = MIN(part->end, theirs->start > start ? theirs->start : theirs->end);
		if (theirs->start > start || !same_mapping(part, theirs))
			return true;
	}
	return false;
}

static void restate_region(const struct restatement *it, enum change_type type, uint32_t space,
			   const struct region *region)
{
	restate(it,
		(struct change){type, .space = space, .tid = region->tid, .stack = region->stack,
				.start = region->start, .end = region->end,
				.region = {region->offset, region->flags, region->file,
					   region->label, region->contents}});
}

static bool same_owner(const struct owner *a, const struct owner *b)
{
	return a->stack == b->stack && a->tid == b->tid && a->kind == b->kind &&
	       a->flags == b->flags;
}

static void restate_pages(const struct restatement *it, const struct space *space,
			  const struct space *other, struct page_difference sort)
{
	struct holding pages = {0}, theirs;

	while (sort.find(space, pages.end, UINT64_MAX, &pages)) {
		for (uint64_t end = pages.end; pages.start < end; pages.start = pages.end) {
			bool is_there = other && sort.find(other, pages.start, end, &theirs);

			pages.end = !is_there			 ? end
				    : theirs.start > pages.start ? theirs.start
								 : theirs.end;
			if (!is_there || theirs.start > pages.start ||
			    (sort.heeds_owners && !same_owner(&pages.owner, &theirs.owner)))
				restate(it, restated_pages(sort.type, space->id, &pages));
		}
	}
}

static int64_t unplaced_bytes(const struct space *space, const struct owner *owner)
{
	const struct space_state *state = (const struct space_state *)space;
	const struct holding *entry =
		state && state->unplaced ? g_tree_lookup(state->unplaced, owner) : NULL;

	return entry ? entry->bytes : 0;
}

/* Of the owners that `listed` has, those whose amount moves in the direction of `sign`. */
static void restate_unplaced(const struct restatement *it, const struct space *listed, int sign)
{
	const struct space *wanted = ledger_space(it->wanted, listed->id);
	const struct space *known = ledger_space(it->known, listed->id);
	GTree *tree = ((const struct space_state *)listed)->unplaced;
	g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(struct change));

	for (GTreeNode *node = tree ? g_tree_node_first(tree) : NULL; node;
	     node = g_tree_node_next(node)) {
		const struct holding *entry = g_tree_node_value(node);
		struct change move = restated_pages(CHANGE_UNPLACED, listed->id, entry);

		move.amount.pages = (unplaced_bytes(wanted, &entry->owner) -
				     unplaced_bytes(known, &entry->owner)) /
				    (int64_t)PAGE_BYTES;
		if (move.amount.pages * sign > 0)
			g_array_append_val(moves, move);
	}
	for (guint i = 0; i < moves->len; i++)
		restate(it, g_array_index(moves, struct change, i));
}

static void restate_amounts(const struct restatement *it, const struct space *wanted,
			    const struct space *known, int sign)
{
	int64_t swap = wanted->totals.swap - (known ? known->totals.swap : 0);

	if (swap * sign > 0)
		restate(it, (struct change){CHANGE_SWAP, .space = wanted->id,
					    .amount.pages = swap / (int64_t)PAGE_BYTES});
	if (known)
		restate_unplaced(it, known, sign);
	/* A new space's negative amounts have had no turn among the losses. */
	if (sign > 0 && g_hash_table_contains(it->started, GUINT_TO_POINTER(wanted->id)))
		restate_unplaced(it, wanted, -1);
	restate_unplaced(it, wanted, sign);
}

static bool has_block(const struct space *space, const struct block *block)
{
	struct block theirs;

	return space && space->heap && heap_next_block(space->heap, block->address, &theirs) &&
	       theirs.address == block->address && theirs.size == block->size &&
	       theirs.usable == block->usable && theirs.stack == block->stack;
}

static void restate_blocks(const struct restatement *it, const struct space *space,
			   const struct space *other, enum change_type type)
{
	struct block block = {0};

	while (space->heap && heap_next_block(space->heap, block.address + block.usable, &block))
		if (!has_block(other, &block))
			restate(it, (struct change){type, .space = space->id, .tid = block.tid,
						    .stack = block.stack, .flags = PAGES_BASELINE,
						    .block = {block.address, block.size,
							      block.usable - block.size}});
}

void restate_losses(const struct restatement *it, const struct space *known)
{
	const struct space *wanted = ledger_space(it->wanted, known->id);
	struct region region = {0};

	if (!wanted) {
		restate(it, (struct change){CHANGE_SPACE_END, .space = known->id});
		return;
	}
	restate_blocks(it, known, wanted, CHANGE_BLOCK_FREE);
	restate_pages(it, known, wanted,
		      (struct page_difference){space_next_resident, false, CHANGE_DROP});
	restate_pages(it, known, wanted,
		      (struct page_difference){space_next_swapped, true, CHANGE_DROP});
	restate_amounts(it, wanted, known, -1);
	while (next_other_region(known->regions, wanted->regions, &region))
		restate_region(it, CHANGE_UNMAP, known->id, &region);
}

static void restate_ranges(const struct restatement *it, const struct space *wanted,
			   const struct space *known, bool is_hooked)
{
	struct region range = {0};

	while (next_other_region(wanted->heap->ranges,
				 known && known->heap ? known->heap->ranges : NULL, &range))
		if ((range.flags == HOOK_ON) == is_hooked)
			restate(it, (struct change){range.flags ? CHANGE_ARENA : CHANGE_HEAP_RANGE,
						    .space = wanted->id, .flags = range.flags,
						    .start = range.start, .end = range.end});
}

/* An arena without the hook takes the blocks out of those with it, so it comes first. */
static void restate_heap(const struct restatement *it, const struct space *wanted,
			 const struct space *known)
{
	const struct sampled_heap *heap = wanted->heap;
	const struct sampled_heap was =
		known && known->heap ? *known->heap : (struct sampled_heap){0};

	restate_ranges(it, wanted, known, false);
	if (heap->last_miss != was.last_miss)
		restate(it, (struct change){CHANGE_ARENA, .space = wanted->id,
					    .flags = heap->last_miss});
	restate_ranges(it, wanted, known, true);
	if (heap->hook)
		restate(it,
			(struct change){CHANGE_ARENA, .space = wanted->id, .flags = heap->hook});
	restate_blocks(it, wanted, known, CHANGE_BLOCK);
	if (heap->sampling != was.sampling || heap->mean != was.mean ||
	    heap->allocated > was.allocated)
		restate(it,
			(struct change){CHANGE_SAMPLING, .space = wanted->id,
					.sampler = {heap->sampling, heap->mean,
						    (uint64_t)MIN(heap->allocated, INT64_MAX)}});
}

void restate_gains(const struct restatement *it, const struct space *wanted)
{
	const struct space *known = ledger_space(it->known, wanted->id);
	struct region region = {0};

	if (!known) {
		g_hash_table_add(it->started, GUINT_TO_POINTER(wanted->id));
		restate(it, (struct change){CHANGE_SPACE_START, .space = wanted->id,
					    .birth = {0, wanted->code_bytes, wanted->stack_limit}});
		known = ledger_space(it->known, wanted->id);
	}
	while (next_other_region(wanted->regions, known ? known->regions : NULL, &region))
		restate_region(it, CHANGE_MAP, wanted->id, &region);
	restate_pages(it, wanted, known,
		      (struct page_difference){space_next_pages, true, CHANGE_FILL});
	restate_pages(it, wanted, known,
		      (struct page_difference){space_next_swapped, true, CHANGE_IN_SWAP});
	restate_amounts(it, wanted, known, +1);
	if (wanted->totals.untraced && !(known && known->totals.untraced))
		restate(it,
			(struct change){CHANGE_SAME_PAGES, .space = wanted->id,
					.flags = SAME_AS_UNTRACED, .end = wanted->totals.untraced});
	if (wanted->heap)
		restate_heap(it, wanted, known);
}

void restate_code(const struct restatement *it, const struct space *wanted)
{
	for (struct region region = {0}; next_other_region(wanted->regions, NULL, &region);)
		if (region.flags & REGION_EXEC && region.file)
			restate_region(it, CHANGE_MAP, wanted->id, &region);
}
