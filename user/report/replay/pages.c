/* The changes that move pages, and what the observer hears of them. */
#include "report/replay/state.h"
#include "trace/id_table.h"

/*
 * A page's tag, from the low bits up: its kind plus 1, its flags, and either its stack or, with
 * TAG_INDEXED, the index of its author: a stack, a window and a tid, from the low bits up.
 */
#define TAG_KIND_MASK 3U
#define TAG_FLAGS_SHIFT 2
#define TAG_INDEXED (1U << 7)
#define TAG_STACK_SHIFT 8
#define STACK_BITS (32 - TAG_STACK_SHIFT)
#define TID_BITS 22 /* the kernel's PID_MAX_LIMIT */
#define OWNER_FLAGS (PAGES_HUGE | PAGES_WRITTEN | PAGES_LAZY_FREE | PAGES_COPIED | PAGES_BASELINE)
#define BOOKKEEPING (PAGES_BASELINE | PAGES_SETTLED)

G_STATIC_ASSERT(OWNER_FLAGS << TAG_FLAGS_SHIFT < TAG_INDEXED);
G_STATIC_ASSERT(STACK_BITS + WINDOW_BITS + TID_BITS == 64);
G_STATIC_ASSERT(TRACE_MAX_STACKS == 1U << STACK_BITS);

static uint32_t tag_of(struct replay *replay, const struct owner *owner)
{
	uint32_t tag = (owner->kind + 1) | owner->flags << TAG_FLAGS_SHIFT;
	uint64_t author =
		((uint64_t)owner->tid << WINDOW_BITS | owner->window) << STACK_BITS | owner->stack;
	void *index;

	if (author == owner->stack)
		return tag | owner->stack << TAG_STACK_SHIFT;
	if (!g_hash_table_lookup_extended(replay->author_indexes, id_key(author), NULL, &index)) {
		index = id_key(replay->authors->len);
		g_hash_table_insert(replay->author_indexes, id_key(author), index);
		g_array_append_val(replay->authors, author);
	}
	return tag | TAG_INDEXED | GPOINTER_TO_UINT(index) << TAG_STACK_SHIFT;
}

static struct owner owner_of(const struct replay *replay, uint32_t tag)
{
	uint64_t author = tag >> TAG_STACK_SHIFT;

	if (tag & TAG_INDEXED)
		author = g_array_index(replay->authors, uint64_t, author);
	return (struct owner){
		.stack = author % (1U << STACK_BITS),
		.tid = author >> STACK_BITS >> WINDOW_BITS,
		.kind = (tag & TAG_KIND_MASK) - 1,
		.flags = tag >> TAG_FLAGS_SHIFT & OWNER_FLAGS,
		.window = (author >> STACK_BITS) % (1U << WINDOW_BITS),
	};
}

static struct holding holding_of(uint64_t start, uint64_t end, struct owner owner)
{
	return (struct holding){start, end, (int64_t)(end - start), owner};
}

bool replay_next_pages(struct replay *replay, const struct space *space, uint64_t start,
		       uint64_t end, struct holding *holding)
{
	struct page_run run;

	replay->steps++;
	if (!page_map_next(((const struct space_state *)space)->pages, start, end, &run))
		return false;
	*holding = holding_of(run.start, run.end, owner_of(replay, run.tag));
	return true;
}

static void notify(struct replay *replay, struct space_state *space, enum delta_cause cause,
		   const struct holding *holding, int sign)
{
	struct holding delta;

	if (!replay->observer || !space->space.identity || !holding->bytes)
		return;
	delta = *holding;
	delta.bytes *= sign;
	replay->observer(replay->context, &space->space, replay->change, cause, &delta);
}

static void count(struct replay *replay, struct space_state *space, enum page_kind kind,
		  int64_t bytes)
{
	space->space.totals.resident[kind] += bytes;
	if (space->space.identity)
		replay->totals.resident[kind] += bytes;
}

/* Books a gain or a loss of pages, which the caller puts into the page map. */
static void book(struct replay *replay, struct space_state *space, enum delta_cause cause,
		 const struct holding *pages, int sign)
{
	space->placed[pages->owner.kind] += sign * pages->bytes;
	count(replay, space, pages->owner.kind, sign * pages->bytes);
	notify(replay, space, cause, pages, sign);
}

/* Books the loss of the pages in a range, and returns whether there were any. */
static bool book_loss(struct replay *replay, struct space_state *space, uint64_t start,
		      uint64_t end, enum delta_cause cause)
{
	struct holding pages = {.end = start};

	while (pages.end < end && replay_next_pages(replay, &space->space, pages.end, end, &pages))
		book(replay, space, cause, &pages, -1);
	return pages.end != start;
}

static inline struct owner new_owner(const struct replay *replay, const struct space_state *space)
{
	const struct change *change = replay->change;

	return (struct owner){
		.stack = change->stack,
		.tid = replay->flags & REPLAY_THREADS ? change->tid : 0,
		.kind = change->kind,
		.flags = change->flags & OWNER_FLAGS,
		.window = space->space.identity && !(change->flags & BOOKKEEPING) ? replay->window
										  : 0,
	};
}

static void put(struct replay *replay, struct space_state *space, enum delta_cause cause,
		const struct holding *pages)
{
	page_map_set(space->pages, pages->start, pages->end, tag_of(replay, &pages->owner));
	book(replay, space, cause, pages, +1);
}

/* Gives the first of `pages` the windows in which they came as unplaced, and takes them off it. */
static void put_settled(struct replay *replay, struct space_state *space, struct holding *pages)
{
	while (space->settling->len && pages->bytes) {
		struct holding *newest =
			&g_array_index(space->settling, struct holding, space->settling->len - 1);
		struct holding settled =
			holding_of(pages->start, pages->start + MIN(pages->bytes, newest->bytes),
				   pages->owner);

		settled.owner.window = newest->owner.window;
		put(replay, space, DELTA_BOOKED, &settled);
		newest->bytes -= settled.bytes;
		g_array_set_size(space->settling, space->settling->len - !newest->bytes);
		*pages = holding_of(settled.end, pages->end, pages->owner);
	}
}

void pages_fill(struct replay *replay, struct space_state *space)
{
	const struct change *change = replay->change;
	struct holding pages = holding_of(change->start, change->end, new_owner(replay, space));

	replay->turnover += pages.bytes;
	book_loss(replay, space, pages.start, pages.end, DELTA_REPLACED);
	if (change->flags & PAGES_SETTLED)
		put_settled(replay, space, &pages);
	put(replay, space, change->flags & BOOKKEEPING ? DELTA_BOOKED : DELTA_FILLED, &pages);
}

void pages_drop(struct replay *replay, struct space_state *space)
{
	const struct change *change = replay->change;

	if (book_loss(replay, space, change->start, change->end,
		      change->flags & BOOKKEEPING ? DELTA_BOOKED : DELTA_RELEASED))
		page_map_set(space->pages, change->start, change->end, 0);
}

void pages_move(struct replay *replay, struct space_state *space)
{
	const struct change *change = replay->change;
	uint64_t distance = change->move.to - change->start;
	struct holding pages = {.end = change->start};

	book_loss(replay, space, change->move.to, change->end + distance, DELTA_RELEASED);
	while (replay_next_pages(replay, &space->space, pages.end, change->end, &pages)) {
		struct holding moved =
			holding_of(pages.start + distance, pages.end + distance, pages.owner);

		replay->steps += 2;
		notify(replay, space, DELTA_BOOKED, &pages, -1);
		notify(replay, space, DELTA_BOOKED, &moved, +1);
	}
	page_map_move(space->pages, change->start, change->end, change->move.to);
}

void pages_flag(struct replay *replay, struct space_state *space)
{
	const struct change *change = replay->change;
	uint32_t flags = change->flags & (PAGES_WRITTEN | PAGES_LAZY_FREE);
	struct holding pages = {.end = change->start};

	while (replay_next_pages(replay, &space->space, pages.end, change->end, &pages)) {
		if ((pages.owner.flags & flags) == flags)
			continue;
		book(replay, space, DELTA_BOOKED, &pages, -1);
		pages.owner.flags |= flags;
		put(replay, space, DELTA_BOOKED, &pages);
	}
}

static int compare_unplaced(const void *left, const void *right, void *context G_GNUC_UNUSED)
{
	const struct owner *a = left, *b = right;

	if (a->stack != b->stack)
		return (int)a->stack - (int)b->stack;
	return a->kind != b->kind ? (int)a->kind - (int)b->kind : (int)a->window - (int)b->window;
}

/* The oldest entry of the owner's stack and kind, or NULL. All of those have one sign. */
static struct holding *oldest_unplaced(const struct space_state *space, struct owner owner)
{
	GTreeNode *node;
	struct holding *entry;

	owner.window = 0;
	node = g_tree_lower_bound(space->unplaced, &owner);
	entry = node ? g_tree_node_value(node) : NULL;
	return entry && entry->owner.stack == owner.stack && entry->owner.kind == owner.kind ? entry
											     : NULL;
}

static void add_to_unplaced(struct replay *replay, struct space_state *space, struct owner owner,
			    int64_t bytes)
{
	enum delta_cause cause = bytes > 0 ? DELTA_FILLED : DELTA_RELEASED;
	struct holding *entry = g_tree_lookup(space->unplaced, &owner);

	if (!entry) {
		owner.flags = 0;
		entry = g_memdup2(&(struct holding){.owner = owner}, sizeof(*entry));
		g_tree_insert(space->unplaced, &entry->owner, entry);
		replay->unplaced_count++;
	}
	entry->bytes += bytes;
	count(replay, space, owner.kind, bytes);
	notify(replay, space, replay->change->flags & BOOKKEEPING ? DELTA_BOOKED : cause,
	       &(struct holding){0, 0, bytes, entry->owner}, +1);
	if (!entry->bytes) {
		g_tree_remove(space->unplaced, &owner);
		replay->unplaced_count--;
	}
}

void pages_add_unplaced(struct replay *replay, struct space_state *space)
{
	int64_t bytes = replay->change->amount.pages * (int64_t)PAGE_BYTES;
	struct owner owner = new_owner(replay, space);
	struct holding *oldest;

	if (!space->unplaced)
		space->unplaced = g_tree_new_full(compare_unplaced, NULL, NULL, g_free);
	replay->turnover += ABS(bytes);
	replay->steps += 4;
	g_array_set_size(space->settling, 0);
	while (bytes && (oldest = oldest_unplaced(space, owner)) &&
	       (oldest->bytes < 0) != (bytes < 0)) {
		int64_t part = ABS(bytes) < ABS(oldest->bytes) ? bytes : -oldest->bytes;

		if (oldest->owner.window && replay->change->flags & PAGES_SETTLED)
			g_array_append_vals(space->settling,
					    &(struct holding){0, 0, -part, oldest->owner}, 1);
		add_to_unplaced(replay, space, oldest->owner, part);
		bytes -= part;
	}
	if (bytes < 0)
		owner.window = 0;
	if (bytes)
		add_to_unplaced(replay, space, owner, bytes);
}

void pages_hand_over(struct replay *replay, struct space_state *space, enum delta_cause cause)
{
	int sign = cause == DELTA_ENTERED ? +1 : -1;
	struct holding pages = {0};

	if (!replay->observer || replay->flags & REPLAY_NO_HANDOVERS)
		return;
	while (replay_next_pages(replay, &space->space, pages.end, UINT64_MAX, &pages))
		notify(replay, space, cause, &pages, sign);
	for (GTreeNode *node = space->unplaced ? g_tree_node_first(space->unplaced) : NULL; node;
	     node = g_tree_node_next(node), replay->steps++)
		notify(replay, space, cause, g_tree_node_value(node), sign);
}
