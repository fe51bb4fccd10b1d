/* The changes that move pages, and what the observer hears of them. */
#include "report/replay_state.h"
#include "trace/id_table.h"

/* A page's tag, from the low bits up: its kind plus 1, its flags, whether fresh, its author. */
#define TAG_KIND_MASK 3U
#define TAG_FLAGS_SHIFT 2
#define TAG_FRESH (1U << 7)
#define TAG_AUTHOR_SHIFT 8
#define OWNER_FLAGS (PAGES_HUGE | PAGES_WRITTEN | PAGES_LAZY_FREE | PAGES_COPIED | PAGES_BASELINE)
#define BOOKKEEPING (PAGES_BASELINE | PAGES_SETTLED)

G_STATIC_ASSERT(OWNER_FLAGS << TAG_FLAGS_SHIFT < TAG_FRESH);
G_STATIC_ASSERT(TRACE_MAX_STACKS - 1 <= UINT32_MAX >> TAG_AUTHOR_SHIFT);

static uint32_t author_of(struct replay *replay, const struct owner *owner)
{
	uint64_t author = (uint64_t)owner->tid << 32 | owner->stack;
	void *index;

	if (!(replay->flags & REPLAY_THREADS))
		return owner->stack;
	if (!g_hash_table_lookup_extended(replay->author_indexes, id_key(author), NULL, &index)) {
		index = id_key(replay->authors->len);
		g_hash_table_insert(replay->author_indexes, id_key(author), index);
		g_array_append_val(replay->authors, author);
	}
	return GPOINTER_TO_UINT(index);
}

static uint32_t tag_of(struct replay *replay, const struct owner *owner)
{
	return (owner->kind + 1) | owner->flags << TAG_FLAGS_SHIFT |
	       (owner->fresh ? TAG_FRESH : 0) | author_of(replay, owner) << TAG_AUTHOR_SHIFT;
}

static struct owner owner_of(const struct replay *replay, uint32_t tag)
{
	uint64_t author = tag >> TAG_AUTHOR_SHIFT;

	if (replay->flags & REPLAY_THREADS)
		author = g_array_index(replay->authors, uint64_t, author);
	return (struct owner){
		.stack = (uint32_t)author,
		.tid = author >> 32,
		.kind = (tag & TAG_KIND_MASK) - 1,
		.flags = tag >> TAG_FLAGS_SHIFT & OWNER_FLAGS,
		.fresh = tag & TAG_FRESH,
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
		   struct holding delta, int sign)
{
	delta.bytes *= sign;
	if (replay->observer && space->space.identity && delta.bytes)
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
	notify(replay, space, cause, *pages, sign);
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

static struct owner new_owner(const struct replay *replay, const struct space_state *space)
{
	const struct change *change = replay->change;

	return (struct owner){
		.stack = change->stack,
		.tid = replay->flags & REPLAY_THREADS ? change->tid : 0,
		.kind = change->kind,
		.flags = change->flags & OWNER_FLAGS,
		.fresh = replay->is_window_open && space->space.identity &&
			 !(change->flags & BOOKKEEPING),
	};
}

static void put(struct replay *replay, struct space_state *space, enum delta_cause cause,
		struct holding pages)
{
	page_map_set(space->pages, pages.start, pages.end, tag_of(replay, &pages.owner));
	book(replay, space, cause, &pages, +1);
}

void pages_fill(struct replay *replay, struct space_state *space)
{
	const struct change *change = replay->change;
	enum delta_cause cause = change->flags & BOOKKEEPING ? DELTA_BOOKED : DELTA_FILLED;
	struct owner owner = new_owner(replay, space);
	uint64_t start = change->start;

	replay->turnover += change->end - start;
	book_loss(replay, space, start, change->end, DELTA_REPLACED);
	if (change->flags & PAGES_SETTLED && space->settling_fresh) {
		struct holding fresh = holding_of(
			start, start + MIN(change->end - start, (uint64_t)space->settling_fresh),
			owner);

		fresh.owner.fresh = true;
		put(replay, space, cause, fresh);
		space->settling_fresh -= fresh.bytes;
		start = fresh.end;
	}
	put(replay, space, cause, holding_of(start, change->end, owner));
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
		replay->steps += 2;
		notify(replay, space, DELTA_BOOKED, pages, -1);
		notify(replay, space, DELTA_BOOKED,
		       holding_of(pages.start + distance, pages.end + distance, pages.owner), +1);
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
		put(replay, space, DELTA_BOOKED, pages);
	}
}

static int compare_unplaced(const void *left, const void *right, void *context G_GNUC_UNUSED)
{
	const struct owner *a = left, *b = right;

	return a->stack != b->stack ? (int)a->stack - (int)b->stack : (int)a->kind - (int)b->kind;
}

static struct unplaced *unplaced_of(struct replay *replay, struct space_state *space,
				    struct owner owner)
{
	struct unplaced *entry;

	if (!space->unplaced)
		space->unplaced = g_tree_new_full(compare_unplaced, NULL, NULL, g_free);
	entry = g_tree_lookup(space->unplaced, &owner);
	if (entry)
		return entry;
	entry = g_new0(struct unplaced, 1);
	entry->owner = (struct owner){.stack = owner.stack, .tid = owner.tid, .kind = owner.kind};
	g_tree_insert(space->unplaced, &entry->owner, entry);
	replay->unplaced_count++;
	return entry;
}

void unplaced_split(const struct unplaced *unplaced, struct holding parts[2])
{
	parts[0] = (struct holding){0, 0, unplaced->bytes - unplaced->fresh_bytes, unplaced->owner};
	parts[1] = (struct holding){0, 0, unplaced->fresh_bytes, unplaced->owner};
	parts[1].owner.fresh = true;
}

static void notify_unplaced(struct replay *replay, struct space_state *space,
			    enum delta_cause cause, const struct unplaced *unplaced, int sign)
{
	struct holding parts[2];

	unplaced_split(unplaced, parts);
	notify(replay, space, cause, parts[0], sign);
	notify(replay, space, cause, parts[1], sign);
}

void pages_add_unplaced(struct replay *replay, struct space_state *space)
{
	const struct change *change = replay->change;
	int64_t bytes = change->amount.pages * (int64_t)PAGE_BYTES;
	enum delta_cause cause = bytes > 0 ? DELTA_FILLED : DELTA_RELEASED;
	struct owner owner = new_owner(replay, space);
	struct unplaced *entry = unplaced_of(replay, space, owner);
	int64_t fresh = entry->fresh_bytes + (owner.fresh && bytes > 0 ? bytes : 0);
	struct unplaced delta = {entry->owner, bytes, 0};

	replay->turnover += ABS(bytes);
	entry->bytes += bytes;
	/* The oldest go first. */
	delta.fresh_bytes = MIN(fresh, MAX(entry->bytes, 0)) - entry->fresh_bytes;
	entry->fresh_bytes += delta.fresh_bytes;
	if (change->flags & PAGES_SETTLED)
		space->settling_fresh = -delta.fresh_bytes;
	count(replay, space, owner.kind, bytes);
	notify_unplaced(replay, space, change->flags & BOOKKEEPING ? DELTA_BOOKED : cause, &delta,
			+1);
	if (!entry->bytes) {
		g_tree_remove(space->unplaced, &owner);
		replay->unplaced_count--;
	}
}

void pages_hand_over(struct replay *replay, struct space_state *space, enum delta_cause cause)
{
	int sign = cause == DELTA_ENTERED ? +1 : -1;
	struct holding pages = {0};

	if (!replay->observer || replay->flags & REPLAY_NO_HANDOVERS)
		return;
	while (replay_next_pages(replay, &space->space, pages.end, UINT64_MAX, &pages))
		notify(replay, space, cause, pages, sign);
	for (GTreeNode *node = space->unplaced ? g_tree_node_first(space->unplaced) : NULL; node;
	     node = g_tree_node_next(node), replay->steps++)
		notify_unplaced(replay, space, cause, g_tree_node_value(node), sign);
}
