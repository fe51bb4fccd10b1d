#include "query/top.h"

#include "query/aggregator.h"
#include "query/replay/space_notes.h"
#include "text/units.h"

/* The whole seconds of the rate's window, and the one in progress. */
enum { BUCKETS = TOP_RATE_SECONDS + 1 };

/* What one stack holds in one address space. */
struct stack_figures {
	int64_t resident, growth;
	int64_t gains[BUCKETS]; /* by second, in a ring that ends at `second` */
	uint64_t second;
};

struct top_model {
	struct replay *replay;
	struct aggregator *aggregator;
	struct call_sites *sites;
	struct space_notes *stacks; /* an interner from struct group to struct stack_figures */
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

static void add_difference(void *context, const struct space *space, const struct blame *blame,
			   int64_t bytes)
{
	struct top_model *model = context;
	struct group group = group_of(BY_HOLDER, NULL, NULL, blame, true);
	struct stack_figures *figures =
		interner_get(space_notes_get(model->stacks, space->id), &group, NULL);
	uint64_t time = replay_instant(model->replay).time;

	figures->resident += bytes;
	if (model->is_baseline)
		return;
	turn_ring(figures, time);
	figures->gains[figures->second % BUCKETS] += bytes;
	figures->growth += bytes;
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
		aggregator_update(model->aggregator);
	model->is_baseline = is_baseline;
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
	aggregator_update_space(model->aggregator, space);
	model->is_baseline = false;
}

struct top_model *top_model_create(struct trace *trace, const struct selection *selection)
{
	struct top_model *model = g_new0(struct top_model, 1);

	model->replay = replay_create(trace, selection);
	model->aggregator = aggregator_create(model->replay, METRIC_RESIDENT, BLAME_HOLDER,
					      add_difference, model);
	model->sites = call_sites_create(trace);
	model->stacks =
		space_notes_observe(model->replay, create_stacks, (GDestroyNotify)interner_destroy);
	replay_observe(model->replay,
		       (struct observer){model, .before = before_change, .after = after_change});
	return model;
}

void top_model_destroy(struct top_model *model)
{
	if (!model)
		return;
	replay_destroy(model->replay);
	call_sites_destroy(model->sites);
	g_free(model);
}

bool top_model_catch_up(struct top_model *model, GError **error)
{
	return replay_run_to(model->replay, instant_at_time(UINT64_MAX), error);
}

static int64_t rate_of(struct stack_figures *figures, uint64_t now)
{
	uint64_t window = MIN(now, TOP_RATE_SECONDS * NS_PER_SECOND + now % NS_PER_SECOND);
	int64_t gain = 0;

	turn_ring(figures, now);
	for (int i = 0; i < BUCKETS; i++)
		gain += figures->gains[i];
	return (int64_t)((double)gain * NS_PER_SECOND / (double)MAX(window, NS_PER_SECOND));
}

static void add_figures(struct top_row *sum, const struct top_row *row)
{
	for (int figure = 0; figure < TOP_FIGURE_COUNT; figure++)
		sum->figures[figure] += row->figures[figure];
}

static void add_space(struct top_model *model, struct top_snapshot *snapshot,
		      const struct space *space)
{
	const struct interner *stacks = space_notes_get(model->stacks, space->id);
	g_autoptr(Interner) sites = interner_create(sizeof(uint32_t), sizeof(struct top_row));
	struct top_row process = {.space = space->id, .identity = space->identity};

	for (uint32_t id = 0; id < interner_count(stacks); id++) {
		const struct group *group = interner_key(stacks, id);
		struct stack_figures *figures = interner_value(stacks, id);
		struct top_row row = {
			.space = space->id,
			.identity = space->identity,
			.figures = {rate_of(figures, snapshot->time), figures->growth,
				    figures->resident},
		};
		struct top_row *site;

		if (!row.figures[TOP_RATE] && !figures->growth && !figures->resident)
			continue;
		row.site = call_sites_find(model->sites, NULL, group->stack, group->region);
		site = interner_get(sites, &row.site->id, NULL);
		if (site->site)
			add_figures(site, &row);
		else
			*site = row;
		add_figures(&process, &row);
		row.stack = group->stack;
		g_array_append_val(snapshot->stacks, row);
	}
	for (uint32_t id = 0; id < interner_count(sites); id++)
		g_array_append_vals(snapshot->sites, interner_value(sites, id), 1);
	g_array_append_val(snapshot->processes, process);
}

struct top_snapshot *top_snapshot_create(struct top_model *model)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(model->replay));
	struct top_snapshot *snapshot = g_new(struct top_snapshot, 1);

	*snapshot = (struct top_snapshot){
		.time = replay_instant(model->replay).time,
		.totals = *replay_totals(model->replay),
		.processes = g_array_new(FALSE, FALSE, sizeof(struct top_row)),
		.sites = g_array_new(FALSE, FALSE, sizeof(struct top_row)),
		.stacks = g_array_new(FALSE, FALSE, sizeof(struct top_row)),
	};
	aggregator_update(model->aggregator);
	for (guint i = 0; i < spaces->len; i++)
		add_space(model, snapshot, spaces->pdata[i]);
	return snapshot;
}

void top_snapshot_destroy(struct top_snapshot *snapshot)
{
	if (!snapshot)
		return;
	g_array_unref(snapshot->processes);
	g_array_unref(snapshot->sites);
	g_array_unref(snapshot->stacks);
	g_free(snapshot);
}
