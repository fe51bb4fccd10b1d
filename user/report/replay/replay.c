#include "report/replay/state.h"
#include "trace/id_table.h"

#define STEPS_BETWEEN_CHECKS 256
#define MAX_SUM_OF_BYTES (UINT64_C(1) << 61)
/* Rough costs: in steps of the work that allocates, and in bytes of what it allocates. */
#define REGION_STEPS 4
#define SPACE_BYTES 512
#define TREE_ENTRY_BYTES 128

/* A living process. */
struct process_state {
	const struct trace_identity *identity;
	uint32_t space;
	struct space_state *selected_in; /* NULL if it is not selected or has no space */
	GList link;
};

static void space_destroy(void *state)
{
	struct space_state *space = state;

	region_map_destroy(space->space.regions);
	page_map_destroy(space->pages);
	if (space->unplaced)
		g_tree_destroy(space->unplaced);
	g_array_unref(space->settling);
	g_free(space);
}

struct replay *replay_create(struct trace *trace, const struct selection *selection, unsigned flags)
{
	struct replay *replay = g_new0(struct replay, 1);

	replay->trace = trace;
	replay->selection = selection;
	replay->flags = flags;
	replay->cursor = trace_cursor_create(trace);
	replay->spaces = id_table_create(space_destroy);
	replay->processes = id_table_create(g_free);
	replay->no_pages = page_map_create();
	replay->authors = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	replay->author_indexes = id_table_create(NULL);
	return replay;
}

void replay_destroy(struct replay *replay)
{
	if (!replay)
		return;
	g_hash_table_destroy(replay->author_indexes);
	g_array_unref(replay->authors);
	page_map_destroy(replay->no_pages);
	g_hash_table_destroy(replay->processes);
	g_hash_table_destroy(replay->spaces);
	trace_cursor_destroy(replay->cursor);
	g_free(replay);
}

void replay_observe(struct replay *replay, replay_observer *observer, void *context)
{
	replay->observer = observer;
	replay->context = context;
}

void replay_open_window(struct replay *replay)
{
	replay->window = MIN(replay->window + 1, LAST_WINDOW);
}

static struct space_state *find_space(struct replay *replay, uint32_t id)
{
	if (!replay->recent_space || replay->recent_space->space.id != id)
		replay->recent_space = id_table_get(replay->spaces, id);
	return replay->recent_space;
}

static void add_totals(struct totals *sum, const struct totals *part, int sign)
{
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		sum->resident[kind] += sign * part->resident[kind];
	sum->swap += sign * part->swap;
	sum->mapped += sign * part->mapped;
}

/* Makes a space count for the first of its selected processes, or for none. */
static void recount(struct replay *replay, struct space_state *space)
{
	const struct process_state *first = g_queue_peek_head(&space->selected);
	const struct trace_identity *old = space->space.identity;
	const struct trace_identity *now = first ? first->identity : NULL;
	bool is_handover = !old || !now || old->process != now->process;

	if (old && is_handover) {
		add_totals(&replay->totals, &space->space.totals, -1);
		pages_hand_over(replay, space, DELTA_LEFT);
	}
	space->space.identity = now;
	if (now && is_handover) {
		add_totals(&replay->totals, &space->space.totals, +1);
		pages_hand_over(replay, space, DELTA_ENTERED);
	}
}

static void deselect(struct replay *replay, struct process_state *process)
{
	struct space_state *space = g_steal_pointer(&process->selected_in);

	if (!space)
		return;
	g_queue_unlink(&space->selected, &process->link);
	recount(replay, space);
}

static void set_identity(struct replay *replay, struct process_state *process,
			 const struct trace_identity *identity)
{
	bool is_selected = selection_has(replay->selection, identity);

	if (identity->cause != CHANGE_PROCESS_RENAME || !is_selected)
		deselect(replay, process);
	if (identity->cause != CHANGE_PROCESS_RENAME)
		process->space = replay->change->space;
	process->identity = identity;
	if (is_selected && !process->selected_in) {
		process->selected_in = find_space(replay, process->space);
		if (process->selected_in)
			g_queue_push_tail_link(&process->selected_in->selected, &process->link);
	}
	if (process->selected_in)
		recount(replay, process->selected_in);
}

/* The trace's table has already decided which changes begin an identity. */
static void advance_identity(struct replay *replay)
{
	uint32_t id = replay->change->process;
	const struct trace_process *listed = trace_process(replay->trace, id);
	struct process_state *process = id_table_get(replay->processes, id);
	const struct trace_identity *next = listed ? listed->first : NULL;

	if (process)
		next = process->identity->next;
	if (!next || next->first.position != replay->instant.position)
		return;
	if (!process) {
		process = g_new0(struct process_state, 1);
		process->link.data = process;
		g_hash_table_insert(replay->processes, id_key(id), process);
	}
	set_identity(replay, process, next);
}

static void exit_process(struct replay *replay)
{
	struct process_state *process = id_table_get(replay->processes, replay->change->process);

	if (!process)
		return;
	deselect(replay, process);
	g_hash_table_remove(replay->processes, id_key(replay->change->process));
}

static void start_space(struct replay *replay)
{
	const struct change *change = replay->change;
	const struct space_state *parent = find_space(replay, change->birth.parent);
	struct space_state *space = g_new0(struct space_state, 1);

	space->space.id = change->space;
	space->settling = g_array_new(FALSE, FALSE, sizeof(struct holding));
	space->space.code_bytes = change->birth.code_bytes;
	space->space.stack_limit = change->birth.stack_limit;
	space->space.regions =
		parent ? region_map_clone(parent->space.regions) : region_map_create();
	space->space.totals.mapped = (int64_t)region_map_bytes(space->space.regions);
	space->pages = page_map_clone(parent ? parent->pages : replay->no_pages);
	for (unsigned kind = 0; parent && kind < KIND_COUNT; kind++) {
		space->space.totals.resident[kind] = space->placed[kind] = parent->placed[kind];
		replay->turnover += space->placed[kind];
	}
	replay->all_mapped += space->space.totals.mapped;
	replay->region_count += region_map_count(space->space.regions);
	replay->steps += REGION_STEPS * (1 + region_map_count(space->space.regions));
	g_hash_table_insert(replay->spaces, id_key(change->space), space);
}

static void end_space(struct replay *replay, struct space_state *space)
{
	/* From the back, so that the space is handed over only once. */
	while (space->selected.tail)
		deselect(replay, space->selected.tail->data);
	replay->all_mapped -= space->space.totals.mapped;
	replay->region_count -= region_map_count(space->space.regions);
	replay->unplaced_count -= space->unplaced ? g_tree_nnodes(space->unplaced) : 0;
	replay->recent_space = NULL;
	g_hash_table_remove(replay->spaces, id_key(space->space.id));
}

static void map_region(struct region_map *regions, const struct change *change)
{
	region_map_put(regions, &(struct region){
					.start = change->start,
					.end = change->end,
					.offset = change->region.offset,
					.time = change->time,
					.flags = change->region.flags,
					.file = change->region.file,
					.label = change->region.label,
					.stack = change->stack,
					.tid = change->tid,
				});
}

static void alter_regions(struct replay *replay, struct region_map *regions)
{
	const struct change *change = replay->change;

	for (const struct region *region = region_map_next(regions, change->start);
	     region && region->end < change->end; region = region_map_next(regions, region->end))
		replay->steps += 2 * REGION_STEPS;
	region_map_alter(regions, change->start, change->end, change->region.flags,
			 change->region.label);
}

static void change_regions(struct replay *replay, struct space_state *space)
{
	const struct change *change = replay->change;
	struct region_map *regions = space->space.regions;
	int64_t growth;

	if (replay->flags & REPLAY_NO_REGIONS)
		return;
	replay->steps += REGION_STEPS;
	replay->region_count -= region_map_count(regions);
	if (change->type == CHANGE_MAP)
		map_region(regions, change);
	else if (change->type == CHANGE_UNMAP)
		region_map_remove(regions, change->start, change->end);
	else
		alter_regions(replay, regions);
	replay->region_count += region_map_count(regions);
	growth = (int64_t)region_map_bytes(regions) - space->space.totals.mapped;
	replay->all_mapped += growth;
	space->space.totals.mapped += growth;
	if (space->space.identity)
		replay->totals.mapped += growth;
}

static void change_swap(struct replay *replay, struct space_state *space)
{
	int64_t bytes = replay->change->amount.pages * (int64_t)PAGE_BYTES;

	replay->turnover += ABS(bytes);
	space->space.totals.swap += bytes;
	if (space->space.identity)
		replay->totals.swap += bytes;
}

static void apply(struct replay *replay)
{
	static void (*const in_space[CHANGE_LOSS + 1])(struct replay *, struct space_state *) = {
		[CHANGE_SPACE_END] = end_space,	 [CHANGE_MAP] = change_regions,
		[CHANGE_UNMAP] = change_regions, [CHANGE_ALTER] = change_regions,
		[CHANGE_MOVE] = pages_move,	 [CHANGE_FILL] = pages_fill,
		[CHANGE_DROP] = pages_drop,	 [CHANGE_FLAG] = pages_flag,
		[CHANGE_SWAP] = change_swap,	 [CHANGE_UNPLACED] = pages_add_unplaced,
	};
	const struct change *change = replay->change;

	if (in_space[change->type]) {
		struct space_state *space = find_space(replay, change->space);

		if (space)
			in_space[change->type](replay, space);
	} else if (change->type == CHANGE_SPACE_START) {
		if (change->space && !find_space(replay, change->space))
			start_space(replay);
	} else if (change->type == CHANGE_PROCESS_EXIT) {
		exit_process(replay);
	} else if (change->type >= CHANGE_PROCESS_START && change->type <= CHANGE_PROCESS_RENAME) {
		advance_identity(replay);
	}
}

void replay_charge(struct replay *replay, uint64_t steps)
{
	replay->steps += steps;
}

static bool is_near_overflow(const struct replay *replay)
{
	return replay->turnover > MAX_SUM_OF_BYTES || replay->all_mapped > MAX_SUM_OF_BYTES ||
	       replay->authors->len >= TRACE_MAX_STACKS;
}

bool replay_check_limits(const struct replay *replay, GError **error)
{
	struct trace_limits limits = trace_limits(replay->trace);
	const struct page_map_usage *pages = page_map_usage(replay->no_pages);
	uint64_t entries = replay->region_count + replay->unplaced_count + replay->authors->len;
	uint64_t bytes = pages->bytes + entries * TREE_ENTRY_BYTES +
			 (uint64_t)g_hash_table_size(replay->spaces) * SPACE_BYTES;

	if (is_near_overflow(replay)) {
		g_set_error(error, TRACE_ERROR, TRACE_ERROR_LIMIT,
			    "%s counts more memory or threads than any machine has.",
			    trace_summary(replay->trace)->name);
		return false;
	}
	if (replay->steps + pages->steps > limits.steps || bytes > limits.bytes)
		return trace_refuse_as_too_costly(replay->trace, error);
	return trace_check_spending(replay->trace, error);
}

const struct change *replay_peek(struct replay *replay, GError **error)
{
	if (replay->steps >= replay->next_check || is_near_overflow(replay)) {
		if (!replay_check_limits(replay, error))
			return NULL;
		replay->next_check = replay->steps + STEPS_BETWEEN_CHECKS;
	}
	if (!replay->change)
		replay->change = trace_cursor_next(replay->cursor, error);
	return replay->change;
}

const struct change *replay_step(struct replay *replay, GError **error)
{
	const struct change *change = replay_peek(replay, error);

	if (!change)
		return NULL;
	replay->instant.position++;
	replay->instant.time = change->time;
	replay->steps++;
	apply(replay);
	replay->change = NULL;
	return change;
}

bool replay_run_to(struct replay *replay, struct instant instant, GError **error)
{
	GError *failure = NULL;

	while (replay->instant.position < instant.position && replay_step(replay, &failure))
		continue;
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}

struct instant replay_instant(const struct replay *replay)
{
	return replay->instant;
}

const struct totals *replay_totals(const struct replay *replay)
{
	return &replay->totals;
}

const struct space *replay_space(const struct replay *replay, uint32_t id)
{
	return id_table_get(replay->spaces, id);
}

const struct space *replay_process_space(const struct replay *replay, uint32_t process)
{
	const struct process_state *state = id_table_get(replay->processes, process);

	return state ? replay_space(replay, state->space) : NULL;
}

const struct trace_identity *replay_identity(const struct replay *replay, uint32_t process)
{
	const struct process_state *state = id_table_get(replay->processes, process);

	return state ? state->identity : NULL;
}

static int compare_spaces(const void *left, const void *right)
{
	const struct space *a = *(struct space *const *)left, *b = *(struct space *const *)right;

	return (a->id > b->id) - (a->id < b->id);
}

GPtrArray *replay_spaces(const struct replay *replay)
{
	GPtrArray *spaces = g_ptr_array_new();
	GHashTableIter all;
	void *space;

	g_hash_table_iter_init(&all, replay->spaces);
	while (g_hash_table_iter_next(&all, NULL, &space))
		if (((struct space *)space)->identity)
			g_ptr_array_add(spaces, space);
	g_ptr_array_sort(spaces, compare_spaces);
	return spaces;
}
