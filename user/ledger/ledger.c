#include "containers/id_table.h"
#include "ledger/state.h"

#define MAX_SUM_OF_BYTES (UINT64_C(1) << 61)
/* For ledger_forget_owners(). */
#define SPARE_OWNERS 4096
#define RUNS_PER_OWNER 16

static void space_destroy(void *state)
{
	struct space_state *space = state;

	region_map_destroy(space->space.regions);
	heap_destroy(space->space.heap);
	page_map_destroy(space->pages);
	page_map_destroy(space->swapped);
	space_sharing_destroy(space->sharing);
	owner_table_release(space->owners);
	g_clear_pointer(&space->unplaced, g_tree_destroy);
	g_clear_pointer(&space->settling, g_array_unref);
	g_free(space);
}

struct ledger *ledger_create(void)
{
	struct ledger *ledger = g_new0(struct ledger, 1);

	ledger->spaces = id_table_create(space_destroy);
	return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
	if (!ledger)
		return;
	g_hash_table_destroy(ledger->spaces);
	sharing_destroy(ledger->sharing);
	g_free(ledger);
}

void ledger_track_threads(struct ledger *ledger)
{
	ledger->tracks_threads = true;
}

void ledger_track_sharing(struct ledger *ledger)
{
	if (ledger->sharing)
		return;
	g_assert(!g_hash_table_size(ledger->spaces));
	ledger->sharing = sharing_create();
}

void ledger_observe(struct ledger *ledger, delta_observer *observer, void *context)
{
	ledger->observer = observer;
	ledger->context = context;
}

uint32_t ledger_next_epoch(struct ledger *ledger)
{
	g_assert(!((ledger->epoch + 1) >> EPOCH_BITS));
	return ++ledger->epoch;
}

static struct space_state *state_of(struct ledger *ledger, uint32_t id)
{
	if (!ledger->recent_space || ledger->recent_space->space.id != id)
		ledger->recent_space = id_table_get(ledger->spaces, id);
	return ledger->recent_space;
}

const struct space *ledger_space(struct ledger *ledger, uint32_t id)
{
	return (const struct space *)state_of(ledger, id);
}

void ledger_count_for(struct ledger *ledger, uint32_t id, const struct trace_identity *identity)
{
	struct space_state *state = state_of(ledger, id);
	struct space *space = &state->space;
	int sign = !!identity - !!space->identity;

	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		ledger->totals.resident[kind] += sign * space->totals.resident[kind];
	ledger->totals.swap += sign * space->totals.swap;
	ledger->totals.swapped_shmem += sign * space->totals.swapped_shmem;
	ledger->totals.mapped += sign * space->totals.mapped;
	ledger->totals.untraced += sign * space->totals.untraced;
	ledger->totals.mergeable += sign * space->totals.mergeable;
	space->identity = identity;
	if (ledger->sharing)
		sharing_count_space(ledger, state->sharing);
}

void ledger_count_in(struct ledger *ledger, uint32_t id, enum tally tally, struct sharers *group)
{
	sharing_set_group(state_of(ledger, id)->sharing, tally, group);
}

static void apply_space_start(struct ledger *ledger)
{
	const struct change *change = ledger->change;
	struct space_state *parent = state_of(ledger, change->birth.parent);
	struct space_state *space = g_new0(struct space_state, 1);

	space->space.id = change->space;
	space->space.code_bytes = change->birth.code_bytes;
	space->space.stack_limit = change->birth.stack_limit;
	space->space.regions =
		parent ? region_map_clone(parent->space.regions) : region_map_create();
	space->space.totals.mapped = (int64_t)region_map_bytes(space->space.regions);
	space->space.totals.mergeable = parent && parent->space.totals.mergeable;
	if (parent && parent->space.heap) {
		space->space.heap = heap_clone(parent->space.heap);
		ledger->block_bound += space->space.heap->bound;
	}
	space->pages = parent ? page_map_clone(parent->pages) : page_map_create();
	space->owners = owner_table_create(parent ? parent->owners : NULL);
	space->owner_limit = parent ? owner_table_count(parent->owners) : 0;
	for (unsigned kind = 0; parent && kind < KIND_COUNT; kind++) {
		space->space.totals.resident[kind] = space->in_pages[kind] = parent->in_pages[kind];
		space->in_swap[kind] = parent->in_swap[kind];
		ledger->bytes_counted += space->in_pages[kind] + space->in_swap[kind];
	}
	space->swapped = parent && parent->swapped ? page_map_clone(parent->swapped) : NULL;
	space->space.totals.swapped_shmem = space->in_swap[KIND_SHMEM];
	if (ledger->sharing)
		space->sharing = space_sharing_create(ledger->sharing, &space->space,
						      parent ? parent->sharing : NULL);
	ledger->all_mapped += space->space.totals.mapped;
	g_hash_table_insert(ledger->spaces, id_key(change->space), space);
}

static void apply_space_end(struct ledger *ledger, struct space_state *space)
{
	ledger_count_for(ledger, space->space.id, NULL);
	if (ledger->sharing)
		sharing_end_space(space->sharing);
	ledger->all_mapped -= space->space.totals.mapped;
	ledger->block_bound -= space->space.heap ? space->space.heap->bound : 0;
	ledger->recent_space = NULL;
	g_hash_table_remove(ledger->spaces, id_key(space->space.id));
}

static struct region mapped_region(const struct change *change)
{
	return (struct region){
		.start = change->start,
		.end = change->end,
		.offset = change->region.offset,
		.time = change->time,
		.flags = change->region.flags,
		.file = change->region.file,
		.contents = change->region.contents,
		.label = change->region.label,
		.stack = change->stack,
		.tid = change->tid,
	};
}

static void change_regions(struct ledger *ledger, struct space_state *space)
{
	const struct change *change = ledger->change;
	struct region_map *regions = space->space.regions;
	struct region region = mapped_region(change);
	int64_t growth;

	if (change->type == CHANGE_MAP)
		region_map_put(regions, &region);
	else if (change->type == CHANGE_UNMAP)
		region_map_remove(regions, region.start, region.end);
	else
		region_map_alter(regions, region.start, region.end, region.flags, region.label);
	if (change->type == CHANGE_UNMAP && space->space.heap)
		blocks_unmap(ledger, space->space.heap, region.start, region.end);
	growth = (int64_t)region_map_bytes(regions) - space->space.totals.mapped;
	ledger->all_mapped += growth;
	space->space.totals.mapped += growth;
	if (space->space.identity)
		ledger->totals.mapped += growth;
	if (region.flags & REGION_MERGEABLE && !space->space.totals.mergeable) {
		space->space.totals.mergeable = 1;
		ledger->totals.mergeable += !!space->space.identity;
	}
}

static void join_pages(struct ledger *ledger, struct space_state *space)
{
	const struct change *change = ledger->change;
	const struct space_state *other = state_of(ledger, change->same.space);
	struct totals *totals = &space->space.totals;

	if (change->flags == SAME_AS_UNTRACED && !totals->untraced) {
		totals->untraced = (int64_t)MIN(
			change->end - change->start,
			(uint64_t)(space->in_pages[KIND_ANON] + space->in_swap[KIND_ANON]));
		ledger->totals.untraced += space->space.identity ? totals->untraced : 0;
	} else if (ledger->sharing && !change->flags) {
		sharing_join(ledger, space->sharing, other ? other->sharing : NULL);
	}
}

static bool alters_sharing(const struct change *change)
{
	return change->type == CHANGE_FILL || change->type == CHANGE_DROP ||
	       change->type == CHANGE_MOVE || change->type == CHANGE_IN_SWAP ||
	       change->type == CHANGE_MAP;
}

void ledger_apply(struct ledger *ledger, const struct change *change)
{
	static space_change *const in_space[CHANGE_TYPE_LIMIT] = {
		[CHANGE_SPACE_END] = apply_space_end,
		[CHANGE_MAP] = change_regions,
		[CHANGE_UNMAP] = change_regions,
		[CHANGE_ALTER] = change_regions,
		[CHANGE_MOVE] = pages_move,
		[CHANGE_FILL] = pages_fill,
		[CHANGE_DROP] = pages_drop,
		[CHANGE_FLAG] = pages_flag,
		[CHANGE_SWAP] = swap_count,
		[CHANGE_IN_SWAP] = swap_add_found,
		[CHANGE_SAME_PAGES] = join_pages,
		[CHANGE_UNPLACED] = pages_add_unplaced,
		[CHANGE_SAMPLING] = blocks_set_sampling,
		[CHANGE_BLOCK] = blocks_add,
		[CHANGE_BLOCK_FREE] = blocks_free,
		[CHANGE_BLOCK_BEGIN] = blocks_begin,
		[CHANGE_ARENA] = blocks_add_arena,
		[CHANGE_HEAP_RANGE] = blocks_add_range,
	};
	struct space_state *space = state_of(ledger, change->space);
	int64_t anon = space ? space->in_pages[KIND_ANON] : 0;

	ledger->change = change;
	if (space && ledger->sharing && alters_sharing(change))
		sharing_apply(ledger, space, in_space[change->type]);
	else if (space && in_space[change->type])
		in_space[change->type](ledger, space);
	else if (!space && change->space && change->type == CHANGE_SPACE_START)
		apply_space_start(ledger);
	if (space && (change->type == CHANGE_FILL || change->type == CHANGE_DROP) &&
	    space->space.heap && !(change->flags & PAGES_SWAPPED))
		blocks_count_pages(space->space.heap, change->tid,
				   space->in_pages[KIND_ANON] - anon);
}

/* Returns how many runs there are. */
static uint32_t move_owners(struct page_map *pages, const struct owner_table *from,
			    struct owner_table *to)
{
	uint32_t runs = 0;

	for (struct page_run run = {0}; pages && page_map_next(pages, run.end, UINT64_MAX, &run);
	     runs++) {
		struct owner owner = tag_owner(from, run.tag);

		if (run.tag & TAG_INDEXED)
			page_map_set(pages, run.start, run.end, owner_tag(to, &owner));
	}
	return runs;
}

void ledger_forget_owners(struct ledger *ledger, uint32_t id)
{
	struct space_state *space = state_of(ledger, id);
	struct owner_table *fresh;
	uint32_t runs;

	if (!space || owner_table_count(space->owners) < space->owner_limit + SPARE_OWNERS)
		return;
	fresh = owner_table_create(NULL);
	runs = move_owners(space->pages, space->owners, fresh) +
	       move_owners(space->swapped, space->owners, fresh);
	owner_table_release(space->owners);
	space->owners = fresh;
	space->owner_limit = 2 * owner_table_count(fresh) + runs / RUNS_PER_OWNER;
}

bool ledger_is_overfull(const struct ledger *ledger)
{
	return ledger->bytes_counted > MAX_SUM_OF_BYTES || ledger->all_mapped > MAX_SUM_OF_BYTES ||
	       ledger->block_bound > MAX_SUM_OF_BYTES || ledger->has_too_many_owners;
}

const struct totals *ledger_totals(const struct ledger *ledger)
{
	return &ledger->totals;
}

static int compare_spaces(const void *left, const void *right)
{
	const struct space *a = *(struct space *const *)left, *b = *(struct space *const *)right;

	return (a->id > b->id) - (a->id < b->id);
}

static GPtrArray *list_spaces(const struct ledger *ledger, bool wants_all)
{
	GPtrArray *spaces = g_ptr_array_new();
	GHashTableIter all;
	void *space;

	g_hash_table_iter_init(&all, ledger->spaces);
	while (g_hash_table_iter_next(&all, NULL, &space))
		if (wants_all || ((struct space *)space)->identity)
			g_ptr_array_add(spaces, space);
	g_ptr_array_sort(spaces, compare_spaces);
	return spaces;
}

GPtrArray *ledger_spaces(const struct ledger *ledger)
{
	return list_spaces(ledger, false);
}

GPtrArray *ledger_all_spaces(const struct ledger *ledger)
{
	return list_spaces(ledger, true);
}
