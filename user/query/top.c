#include "query/top.h"

#include "containers/id_table.h"
#include "query/aggregator.h"
#include "query/call_tree.h"
#include "query/replay/peaks.h"
#include "query/replay/space_notes.h"
#include "query/services/window.h"
#include "query/stacks/scripts.h"
#include "text/units.h"

/* The whole seconds of the rate's window, and the one in progress. */
enum { BUCKETS = TOP_RATE_SECONDS + 1 };

#define FIRST_SLICE_TIME (NS_PER_SECOND / 4)
/* What a second may cost in finding shares, in runs of pages, and for how long that saves up. */
#define RUNS_PER_SECOND 5000
#define SAVED_TIME (20 * NS_PER_SECOND)

/* What one stack holds in one address space. */
struct stack_figures {
	int64_t size, growth; /* with swap, shared or not */
	int64_t added;	      /* its growth with each page once; see gains.h */
	int64_t share; /* its size with each page once: as last found, plus what it added since */
	int64_t repeated;	/* of its size, what some space had before it was mapped here */
	int64_t gains[BUCKETS]; /* of `added`, by second, in a ring that ends at `second` */
	uint64_t second, moves_until; /* from that second on, the ring has only zeros */
	bool copies;
};

/* A row while its stacks are summed. */
struct row_sum {
	struct top_row row;
	int64_t thirds[3];
};

struct top_model {
	struct replay *replay;
	struct aggregator *sharing; /* only counts, and only with MEASURE_ONCE */
	struct call_sites *sites;
	struct space_notes *stacks; /* an interner from struct group to struct stack_figures */
	struct service_tracker *services;
	GHashTable *alike;	 /* from a stack to the first that people cannot tell from it */
	struct call_tree *shown; /* those of scripts; a node's `self` is that first stack */
	enum measure measure;
	struct copies copies; /* as of the last shares */
	uint64_t paid_until;  /* the time that the shares found so far have used up */
	bool has_changed;     /* since then */
	guint rows;	      /* of stacks, in the last snapshot */
	bool is_ready;
	bool is_baseline; /* the changes since the last update are no growth */
};

static void turn_ring(struct stack_figures *figures, uint64_t time)
{
	uint64_t second = time / NS_PER_SECOND;

	for (uint64_t i = 1; i <= MIN(second - figures->second, BUCKETS); i++)
		figures->gains[(figures->second + i) % BUCKETS] = 0;
	figures->second = second;
}

/* A child gets its parent's stacks from the aggregator. */
static void *create_stacks(const void *parent G_GNUC_UNUSED)
{
	return interner_create(sizeof(struct group), sizeof(struct stack_figures));
}

/* An interpreter has many ways from one line to the next, none of which is shown. */
static uint32_t first_alike(struct top_model *model, uint32_t stack)
{
	uint32_t first = GPOINTER_TO_UINT(id_table_get(model->alike, stack));
	g_autoptr(GArray) frames = NULL;

	if (first || !stack)
		return first;
	frames = frames_of(replay_trace(model->replay), stack, NULL);
	first = stack;
	if (frames_language(frames)) {
		struct call_node *node = call_tree_add(model->shown, "", stack, NULL);

		first = node->self = node->self ?: stack;
	}
	g_hash_table_insert(model->alike, id_key(stack), GUINT_TO_POINTER(first));
	return first;
}

static struct stack_figures *figures_of(struct top_model *model, uint32_t space, struct group group)
{
	group.stack = first_alike(model, group.stack);
	return interner_get(space_notes_get(model->stacks, space), &group, NULL);
}

static struct stack_figures *copies_of(struct top_model *model, uint32_t space, uint32_t stack)
{
	return figures_of(model, space,
			  group_of(BY_HOLDER, NULL, NULL,
				   &(struct blame){.toucher = stack, .part = PART_COPIES}, true));
}

static void add_gain(const struct top_model *model, struct stack_figures *figures,
		     enum page_kind kind, int64_t bytes)
{
	figures->added += bytes;
	/* Reclaim takes file pages, which would hide a leak just when memory is short. */
	if (kind == KIND_FILE)
		return;
	turn_ring(figures, replay_instant(model->replay).time);
	figures->gains[figures->second % BUCKETS] += bytes;
	figures->share += bytes;
	figures->moves_until = figures->second + BUCKETS;
}

static void add_difference(void *context, const struct space *space, const struct blame *blame,
			   int64_t bytes)
{
	struct top_model *model = context;
	struct stack_figures *figures =
		figures_of(model, space->id, group_of(BY_HOLDER, NULL, NULL, blame, true));

	figures->size += bytes;
	model->has_changed = true;
	if (model->is_baseline)
		return;
	figures->growth += bytes;
	if (bytes < 0 && blame->kind != KIND_ANON) {
		int64_t repeated = MIN(figures->repeated, -bytes);

		figures->repeated -= repeated;
		bytes += repeated;
	}
	/* The writer has had its copies. In no row, these offset the originals for the process. */
	if (blame->flags & PAGES_COPIED && copies_of(model, space->id, blame->toucher)->copies)
		figures = figures_of(model, space->id, (struct group){0});
	add_gain(model, figures, blame->kind, bytes);
}

static void add_sharing(void *context, uint32_t space, uint32_t stack, enum page_kind kind,
			int64_t bytes)
{
	struct top_model *model = context;
	struct stack_figures *figures;

	if (kind == KIND_ANON) {
		figures = copies_of(model, space, stack);
		figures->copies = model->has_changed = true;
	} else if (model->is_baseline) {
		return;
	} else {
		figures = figures_of(model, space,
				     (struct group){.stack = stack ?: STACK_UNATTRIBUTED});
		figures->repeated -= bytes;
	}
	add_gain(model, figures, kind, bytes);
}

static void add_share(void *context, const struct space *space, const struct blame *blame,
		      int64_t bytes)
{
	figures_of(context, space->id, group_of(BY_HOLDER, NULL, NULL, blame, true))->share +=
		bytes;
}

/* An update ends each second, and each run of the baseline's changes, which may come late. */
static void before_change(void *context, const struct change *change)
{
	struct top_model *model = context;
	uint64_t time = replay_instant(model->replay).time;
	bool is_baseline = !model->is_ready || change->stack == STACK_BEFORE_TRACING ||
			   change->flags & PAGES_BASELINE;

	if (is_baseline != model->is_baseline ||
	    change->time / NS_PER_SECOND > time / NS_PER_SECOND)
		aggregator_update(model->services->aggregator);
	model->is_baseline = is_baseline;
	if (change->type == CHANGE_READY && !model->is_ready)
		service_tracker_start(model->services, change->time, FIRST_SLICE_TIME);
	model->is_ready |= change->type == CHANGE_READY;
}

/* What a child starts with is no growth either. */
static void after_change(void *context, const struct change *change)
{
	struct top_model *model = context;
	const struct space *space = change->type == CHANGE_PROCESS_START && !model->is_baseline
					    ? replay_space(model->replay, change->space)
					    : NULL;

	if (!space || !space->identity || space->identity->process->id != change->process)
		return;
	model->is_baseline = true;
	aggregator_update_space(model->services->aggregator, space);
	model->is_baseline = false;
}

struct top_model *top_model_create(struct trace *trace, const struct selection *selection)
{
	static const struct query everything;
	struct top_model *model = g_new0(struct top_model, 1);

	model->replay = replay_create(trace, selection);
	/* An update must come before the aggregator has begun with a change. */
	replay_observe(model->replay, (struct observer){model, .before = before_change});
	model->services = service_tracker_create(model->replay, &everything);
	model->services->listener = (struct tracker_listener){model, add_difference, add_sharing};
	model->sharing =
		aggregator_create(model->replay, METRIC_RESIDENT,
				  BLAME_HOLDER | blame_measure(MEASURE_REAL), add_share, model);
	model->sites = call_sites_create(trace);
	model->alike = id_table_create(NULL);
	model->shown = call_tree_create(trace, MERGE_LINES);
	model->stacks =
		space_notes_observe(model->replay, create_stacks, (GDestroyNotify)interner_destroy);
	replay_observe(model->replay, (struct observer){model, .after = after_change});
	return model;
}

void top_model_destroy(struct top_model *model)
{
	if (!model)
		return;
	replay_destroy(model->replay);
	call_sites_destroy(model->sites);
	g_hash_table_unref(model->alike);
	call_tree_destroy(model->shown);
	g_free(model);
}

bool top_model_catch_up(struct top_model *model, GError **error)
{
	return replay_run_to(model->replay, instant_at_time(UINT64_MAX), error);
}

void top_model_forget(struct top_model *model, const struct top_snapshot *shown)
{
	g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < shown->processes->len; i++)
		g_hash_table_add(kept, (void *)g_array_index(shown->processes, struct top_row, i)
					       .identity->process);
	for (guint i = 0; i < shown->services->len; i++) {
		const struct service_trend *trend = service_trend_at(shown->services, i);

		g_hash_table_add(kept, (void *)trend->history);
		for (guint j = 0; j < trend->processes->len; j++)
			g_hash_table_add(kept, trend->processes->pdata[j]);
	}
	service_tracker_forget(model->services, kept);
	trace_forget(replay_trace(model->replay), kept);
}

static struct row_sum sum_of(struct stack_figures *figures, const struct top_snapshot *snapshot,
			     uint64_t third)
{
	bool is_once = snapshot->measure & MEASURE_ONCE;
	struct row_sum sum = {.row.figures = {0, is_once ? figures->added : figures->growth,
					      is_once ? figures->share : figures->size}};

	if (snapshot->time / NS_PER_SECOND >= figures->moves_until)
		return sum;
	turn_ring(figures, snapshot->time);
	for (uint64_t age = 0; age < 3 * third; age++)
		sum.thirds[age / third] += figures->gains[(figures->second - 1 - age) % BUCKETS];
	return sum;
}

static void add_sum(struct row_sum *sum, const struct row_sum *part)
{
	for (int figure = 0; figure < TOP_FIGURE_COUNT; figure++)
		sum->row.figures[figure] += part->row.figures[figure];
	for (int i = 0; i < 3; i++)
		sum->thirds[i] += part->thirds[i];
}

/* A start-up, or a burst, lies in one third or two. */
static void add_row(GArray *rows, struct row_sum sum, uint64_t third)
{
	int64_t least = MIN(sum.thirds[0], MIN(sum.thirds[1], sum.thirds[2]));
	int64_t most = MAX(sum.thirds[0], MAX(sum.thirds[1], sum.thirds[2]));
	int64_t middle = sum.thirds[0] + sum.thirds[1] + sum.thirds[2] - least - most;

	sum.row.figures[TOP_RESIDENT] = MAX(sum.row.figures[TOP_RESIDENT], 0);
	if (least > 0 || most < 0)
		sum.row.figures[TOP_RATE] =
			CLAMP(middle, 2 * MIN(most, 0), 2 * MAX(least, 0)) / (int64_t)third;
	if (!sum.row.site || sum.row.figures[TOP_RATE] || sum.row.figures[TOP_GROWTH] ||
	    sum.row.figures[TOP_RESIDENT])
		g_array_append_val(rows, sum.row);
}

static void add_space(struct top_model *model, struct top_snapshot *snapshot,
		      const struct space *space)
{
	const struct interner *stacks = space_notes_get(model->stacks, space->id);
	g_autoptr(Interner) sites = interner_create(sizeof(uint32_t), sizeof(struct row_sum));
	struct row_sum process = {
		.row = {space->id, space->identity->service->is_ours, .identity = space->identity}};
	uint64_t third = MIN(snapshot->time / NS_PER_SECOND, TOP_RATE_SECONDS) / 3; /* in seconds */

	for (uint32_t id = 0; id < interner_count(stacks); id++) {
		const struct group *group = interner_key(stacks, id);
		struct stack_figures *figures = interner_value(stacks, id);
		struct row_sum stack = sum_of(figures, snapshot, third), *site;

		add_sum(&process, &stack);
		if ((!group->stack && !group->region) ||
		    (!stack.row.figures[TOP_GROWTH] && !stack.row.figures[TOP_RESIDENT] &&
		     !stack.thirds[0] && !stack.thirds[1] && !stack.thirds[2]))
			continue;
		stack.row.space = space->id;
		stack.row.is_ours = process.row.is_ours;
		stack.row.identity = space->identity;
		stack.row.site = call_sites_find(model->sites, NULL, group->stack, group->region);
		site = interner_get(sites, &stack.row.site->id, NULL);
		if (site->row.site)
			add_sum(site, &stack);
		else
			*site = stack;
		stack.row.stack = group->stack;
		add_row(snapshot->stacks, stack, third);
	}
	for (uint32_t id = 0; id < interner_count(sites); id++)
		add_row(snapshot->sites, *(struct row_sum *)interner_value(sites, id), third);
	add_row(snapshot->processes, process, third);
}

static void add_services(const struct top_model *model, struct top_snapshot *snapshot)
{
	GArray *trends = snapshot->services;
	int64_t *sizes = g_new0(int64_t, model->services->services->len);
	unsigned programs = 0;

	for (guint i = 0; i < snapshot->processes->len; i++) {
		const struct top_row *row = &g_array_index(snapshot->processes, struct top_row, i);
		const struct space_history *space =
			id_table_get(model->services->spaces, row->space);

		sizes[space->service->service->id] += row->figures[TOP_RESIDENT];
	}
	service_trends_judge(model->services, trends);
	for (guint i = trends->len; i--;) {
		const struct service_trend *trend = service_trend_at(trends, i);

		programs += trend->running &&
			    trend->size >= least_program_bytes(replay_trace(model->replay));
		if (!trend->running)
			g_array_remove_index(trends, i);
	}
	snapshot->has_several_services = programs > 1;
	for (guint i = 0; i < trends->len; i++) {
		struct service_trend *trend = &g_array_index(trends, struct service_trend, i);

		trend->size = sizes[trend->service->id];
	}
	g_free(sizes);
}

/* A share changes with what any process does, so all are found anew, once that is paid for. */
static void find_shares(struct top_model *model, const GPtrArray *spaces)
{
	uint64_t now = replay_instant(model->replay).time + SAVED_TIME, runs;

	if (!model->has_changed || model->paid_until > now)
		return;
	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];
		const struct interner *stacks = space_notes_get(model->stacks, space->id);

		for (uint32_t id = 0; id < interner_count(stacks); id++)
			((struct stack_figures *)interner_value(stacks, id))->share = 0;
	}
	runs = aggregator_update(model->sharing);
	aggregator_stop(model->sharing);
	model->copies = copies_find(model->replay, NULL);
	model->paid_until =
		MAX(model->paid_until, now - SAVED_TIME) + runs * (NS_PER_SECOND / RUNS_PER_SECOND);
	model->has_changed = false;
}

struct top_snapshot *top_snapshot_create(struct top_model *model)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(model->replay));
	struct top_snapshot *snapshot = g_new(struct top_snapshot, 1);

	*snapshot = (struct top_snapshot){
		.time = replay_instant(model->replay).time,
		.totals = *replay_totals(model->replay),
		.processes = g_array_new(FALSE, FALSE, sizeof(struct top_row)),
		.sites = g_array_sized_new(FALSE, FALSE, sizeof(struct top_row), model->rows),
		.stacks = g_array_sized_new(FALSE, FALSE, sizeof(struct top_row), model->rows),
		.services = service_trends_create(),
	};
	/* It never goes back, since a measure that is not needed gives much the same figures. */
	model->measure |= measure_wanted(&snapshot->totals);
	snapshot->measure = model->measure;
	aggregator_update(model->services->aggregator);
	if (model->measure & MEASURE_ONCE)
		find_shares(model, spaces);
	if (copies_explain(model->copies.bytes, totals_size(&snapshot->totals, model->measure)))
		snapshot->copies = model->copies;
	for (guint i = 0; i < spaces->len; i++)
		add_space(model, snapshot, spaces->pdata[i]);
	model->rows = snapshot->stacks->len;
	add_services(model, snapshot);
	return snapshot;
}

void top_snapshot_destroy(struct top_snapshot *snapshot)
{
	if (!snapshot)
		return;
	g_array_unref(snapshot->processes);
	g_array_unref(snapshot->sites);
	g_array_unref(snapshot->stacks);
	g_array_unref(snapshot->services);
	g_free(snapshot);
}
