/*
 * Which pages are the same. A file's page is known by its offset, and an anonymous one by the fork
 * that first shared it. A page with no origin is its space's own.
 */
#include "containers/id_table.h"
#include "ledger/state.h"

/* Where pages come from. A space's `origins` has the tags. Up to `tag` it is a key. */
struct origin {
	uint64_t object;
	uint64_t shift; /* from an address to an offset, wrapping around */
	uint32_t kind;
	uint32_t is_copy; /* they were copied from there, and are the space's own */
	uint32_t tag;
	int64_t bytes; /* that have the tag, in all spaces */
};

struct sharing {
	GHashTable *origins; /* a set */
	GPtrArray *by_tag;
	GArray *free_tags;
	struct sharers *sharers; /* of the spaces that count */
	uint64_t forks;
};

/* Neighbouring pages of one origin. */
struct traced_run {
	uint64_t start, end;
	const struct origin *origin;
};

static guint hash_origin(const void *key)
{
	const struct origin *origin = key;

	return id_hash(origin->object) ^ id_hash(origin->shift + origin->is_copy);
}

static gboolean origins_equal(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct origin, tag));
}

void ledger_track_sharing(struct ledger *ledger)
{
	if (ledger->sharing)
		return;
	g_assert(!g_hash_table_size(ledger->spaces));
	ledger->sharing = g_new(struct sharing, 1);
	*ledger->sharing = (struct sharing){
		g_hash_table_new_full(hash_origin, origins_equal, g_free, NULL), g_ptr_array_new(),
		g_array_new(FALSE, FALSE, sizeof(uint32_t)), .sharers = sharers_create()};
	g_ptr_array_add(ledger->sharing->by_tag, NULL);
}

void sharing_destroy(struct sharing *sharing)
{
	if (!sharing)
		return;
	g_hash_table_destroy(sharing->origins);
	g_ptr_array_unref(sharing->by_tag);
	g_array_unref(sharing->free_tags);
	sharers_destroy(sharing->sharers);
	g_free(sharing);
}

static uint64_t object_of(uint64_t number, enum page_kind kind)
{
	return number * KIND_COUNT + kind;
}

static bool next_traced(const struct space_state *space, uint64_t start, uint64_t end,
			struct traced_run *traced)
{
	struct page_run run;

	if (!space->sharing || start >= end || !page_map_next(space->origins, start, end, &run))
		return false;
	*traced = (struct traced_run){run.start, run.end, space->sharing->by_tag->pdata[run.tag]};
	return true;
}

static struct object_range in_object(const struct origin *origin, uint64_t start, uint64_t end)
{
	return (struct object_range){origin->object, start + origin->shift, end + origin->shift,
				     origin->kind};
}

/* An origin that no page has is freed, so that a long `top` does not grow. */
static void count_references(struct space_state *space, uint64_t start, uint64_t end, int sign)
{
	struct sharing *sharing = space->sharing;

	for (struct page_run run = {.end = start};
	     page_map_next(space->origins, run.end, end, &run);) {
		struct origin *origin = sharing->by_tag->pdata[run.tag];

		origin->bytes += sign * (int64_t)(run.end - run.start);
		if (origin->bytes)
			continue;
		g_array_append_val(sharing->free_tags, run.tag);
		g_hash_table_remove(sharing->origins, origin);
	}
}

static void forget_origins(struct space_state *space, uint64_t start, uint64_t end)
{
	count_references(space, start, end, -1);
	page_map_set(space->origins, start, end, 0);
}

static void set_origin(struct space_state *space, uint64_t start, uint64_t end, struct origin key)
{
	struct sharing *sharing = space->sharing;
	GArray *free_tags = sharing->free_tags;
	struct origin *origin;

	count_references(space, start, end, -1);
	origin = g_hash_table_lookup(sharing->origins, &key);
	if (!origin) {
		key.bytes = 0;
		key.tag = free_tags->len ? g_array_index(free_tags, uint32_t, --free_tags->len)
					 : sharing->by_tag->len;
		origin = g_memdup2(&key, sizeof(key));
		g_ptr_array_set_size(sharing->by_tag, (gint)MAX(sharing->by_tag->len, key.tag + 1));
		sharing->by_tag->pdata[key.tag] = origin;
		g_hash_table_add(sharing->origins, origin);
	}
	origin->bytes += (int64_t)(end - start);
	page_map_set(space->origins, start, end, origin->tag);
}

static void count_in(struct sharers *sharers, const struct space_state *space, uint64_t start,
		     uint64_t end, int sign)
{
	for (struct traced_run run = {.end = start}; next_traced(space, run.end, end, &run);)
		for (int is_swapped = 0; is_swapped < 2 && !run.origin->is_copy; is_swapped++)
			for (struct holding pages = {.end = run.start};
			     (is_swapped ? space_next_swapped : space_next_resident)(
				     &space->space, pages.end, run.end, &pages);) {
				struct object_range range =
					in_object(run.origin, pages.start, pages.end);

				if (pages.owner.kind == run.origin->kind)
					sharers_add(sharers, &range, is_swapped, sign);
			}
}

static void count_range(struct space_state *space, uint64_t start, uint64_t end, int sign)
{
	if (space->space.identity)
		count_in(space->sharing->sharers, space, start, end, sign);
	if (space->group)
		count_in(space->group, space, start, end, sign);
}

void sharing_count_space(struct ledger *ledger, const struct space_state *space, int sign)
{
	count_in(ledger->sharing->sharers, space, 0, UINT64_MAX, sign);
	ledger->totals.repeats = *sharers_repeats(ledger->sharing->sharers);
}

void sharing_set_group(struct space_state *space, struct sharers *group)
{
	if (space->group == group)
		return;
	if (space->group)
		count_in(space->group, space, 0, UINT64_MAX, -1);
	space->group = group;
	if (group)
		count_in(group, space, 0, UINT64_MAX, +1);
}

/* Gives an origin to those pages of its kind that have none, or are copies. */
static void adopt(struct space_state *space, uint64_t start, uint64_t end, struct origin origin)
{
	for (int is_swapped = 0; is_swapped < 2; is_swapped++)
		for (struct holding pages = {.end = start};
		     (is_swapped ? space_next_swapped
				 : space_next_resident)(&space->space, pages.end, end, &pages);)
			for (uint64_t at = pages.start;
			     at < pages.end && pages.owner.kind == origin.kind;) {
				struct traced_run run = {pages.end, .end = pages.end};
				uint64_t own_end;

				next_traced(space, at, pages.end, &run);
				own_end = run.origin && run.origin->is_copy ? run.end : run.start;
				if (at < own_end) {
					set_origin(space, at, own_end, origin);
					count_range(space, at, own_end, +1);
				}
				at = run.end;
			}
}

static void adopt_anonymous(struct space_state *space, uint64_t start, uint64_t end)
{
	adopt(space, start, end,
	      (struct origin){.object = object_of(++space->sharing->forks, KIND_ANON)});
}

static void adopt_files(struct space_state *space, uint64_t start, uint64_t end)
{
	const struct region_map *regions = space->space.regions;

	for (const struct region *region = region_map_next(regions, start);
	     region && region->start < end; region = region_map_next(regions, region->end)) {
		enum page_kind kind = region->flags & REGION_SHMEM ? KIND_SHMEM : KIND_FILE;

		if (region->file && region->offset % PAGE_BYTES == 0 &&
		    region->offset <= UINT64_MAX - (region->end - region->start))
			adopt(space, MAX(start, region->start), MIN(end, region->end),
			      (struct origin){object_of(region->file, kind),
					      region->offset - region->start, .kind = kind});
	}
}

void sharing_start_space(struct ledger *ledger, struct space_state *space,
			 struct space_state *parent)
{
	space->sharing = ledger->sharing;
	if (parent)
		adopt_anonymous(parent, 0, UINT64_MAX);
	space->origins = parent ? page_map_clone(parent->origins) : page_map_create();
	count_references(space, 0, UINT64_MAX, +1);
}

void sharing_end_space(struct space_state *space)
{
	sharing_set_group(space, NULL);
	count_references(space, 0, UINT64_MAX, -1);
}

/* Gives the pages at `to` the origins that `from` has in a range. The two may overlap. */
static void copy_origins(struct space_state *space, uint64_t to, const struct space_state *from,
			 uint64_t start, uint64_t end)
{
	for (struct traced_run run = {.end = start}; next_traced(from, run.end, end, &run);) {
		struct origin origin = *run.origin;

		origin.shift -= to - start;
		set_origin(space, run.start + (to - start), run.end + (to - start), origin);
	}
}

static void note_copies(struct space_state *space, uint64_t start, uint64_t end)
{
	for (struct traced_run run = {.end = start}; next_traced(space, run.end, end, &run);) {
		struct origin origin = *run.origin;

		origin.is_copy = true;
		if (origin.kind == KIND_ANON)
			set_origin(space, run.start, run.end, origin);
		else
			forget_origins(space, run.start, run.end);
	}
}

static void change_origins(struct space_state *space, const struct change *change)
{
	uint64_t start = change->start, end = change->end;

	if (change->type == CHANGE_MOVE) {
		forget_origins(space, change->move.to, change->move.to + (end - start));
		copy_origins(space, change->move.to, space, start, end);
		forget_origins(space, start, end);
	} else if (change->type == CHANGE_IN_SWAP || change->flags & PAGES_SWAPPED) {
		return;
	} else if (change->type == CHANGE_FILL && change->kind == KIND_ANON &&
		   change->flags & PAGES_COPIED) {
		note_copies(space, start, end);
	} else {
		forget_origins(space, start, end);
	}
}

void sharing_apply(struct ledger *ledger, struct space_state *space, space_change *apply)
{
	const struct change *change = ledger->change;
	uint64_t start = change->start, end = change->end;
	uint64_t to = change->type == CHANGE_MOVE ? change->move.to : start, length = end - start;
	struct traced_run run;
	bool has_origins = change->type == CHANGE_MOVE ||
			   (change->type != CHANGE_MAP && next_traced(space, start, end, &run));

	if (has_origins) {
		count_range(space, start, end, -1);
		if (to != start)
			count_range(space, to, to + length, -1);
		change_origins(space, change);
	}
	apply(ledger, space);
	if (has_origins)
		count_range(space, to, to + length, +1);
	/* Pages can come ahead of their region. */
	if (change->type == CHANGE_MAP || change->kind != KIND_ANON)
		adopt_files(space, start, end);
	ledger->totals.repeats = *sharers_repeats(ledger->sharing->sharers);
}

static void forget_anonymous(struct space_state *space, uint64_t start, uint64_t end)
{
	for (struct traced_run run = {.end = start}; next_traced(space, run.end, end, &run);)
		if (run.origin->kind == KIND_ANON)
			forget_origins(space, run.start, run.end);
}

void sharing_join(struct ledger *ledger, struct space_state *space, struct space_state *other)
{
	const struct change *change = ledger->change;
	uint64_t start = change->same.address, end = start + (change->end - change->start);

	if (other)
		adopt_anonymous(other, start, end);
	count_range(space, change->start, change->end, -1);
	if (other)
		copy_origins(space, change->start, other, start, end);
	else
		forget_anonymous(space, change->start, change->end);
	count_range(space, change->start, change->end, +1);
	ledger->totals.repeats = *sharers_repeats(ledger->sharing->sharers);
}

/* The first run of the space's copies, or else of its other pages, with so many holders. */
static bool next_held(const struct space_state *space, uint64_t start, uint64_t end,
		      enum measure measure, bool is_copy, struct page_run *held)
{
	for (struct traced_run run = {.end = start}; next_traced(space, run.end, end, &run);) {
		struct object_range rest = in_object(run.origin, run.start, run.end);

		for (; run.origin->is_copy == is_copy &&
		       sharers_next(space->sharing->sharers, &rest, measure, held);
		     rest.start = held->end)
			if (is_copy || held->tag > 1) {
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
	return next_held((const struct space_state *)space, start, end, measure, false, run);
}

bool space_next_copies(const struct space *space, uint64_t start, uint64_t end,
		       struct page_run *run)
{
	return next_held((const struct space_state *)space, start, end, MEASURE_SWAP, true, run);
}
