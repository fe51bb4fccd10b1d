#include "report/query/query.h"

#include "report/query/tally.h"
#include "report/text/error.h"

/* A query while it runs. */
struct run {
	struct replay *replay;
	struct result *result;
	struct blamer blamer;
};

static bool is_window_metric(enum metric metric)
{
	return metric != METRIC_RESIDENT && metric != METRIC_VIRTUAL;
}

bool query_check(const struct query *query, GError **error)
{
	bool has_window = query->from.kind || query->to.kind;

	if (query->at.kind && has_window)
		g_set_error(
			error, REPORT_ERROR, REPORT_ERROR_USAGE,
			"--at names an instant, --from and --to a window. Give one or the other.");
	else if (query->metric && is_window_metric(query->metric) && query->at.kind)
		g_set_error(
			error, REPORT_ERROR, REPORT_ERROR_USAGE,
			"`%s` is measured over a window. Give --from and --to in place of --at.",
			metric_names[query->metric]);
	else if (query->metric && !is_window_metric(query->metric) && has_window)
		g_set_error(
			error, REPORT_ERROR, REPORT_ERROR_USAGE,
			"`%s` is measured at an instant. Give --at in place of --from and --to.",
			metric_names[query->metric]);
	else
		return true;
	return false;
}

void query_prefer_oom(struct query *query, const struct trace *trace,
		      const struct selection *selection)
{
	g_autoptr(GPtrArray) kills = selection_events(selection, CHANGE_OOM);

	if (kills->len && trace_summary(trace)->header.target != TARGET_COMMAND && !query->metric &&
	    !query->at.kind && !query->from.kind && !query->to.kind)
		query->at = (struct time_spec){.kind = TIME_OOM, .text = "oom"};
}

static enum metric metric_of(const struct trace *trace, const struct query *query)
{
	bool is_launched = trace_summary(trace)->header.target == TARGET_COMMAND;

	if (query->metric)
		return query->metric;
	if (query->from.kind || query->to.kind)
		return METRIC_GROWTH;
	return query->at.kind || is_launched ? METRIC_RESIDENT : METRIC_GROWTH;
}

static bool resolve_instants(struct trace *trace, const struct selection *selection,
			     const struct query *query, struct result *result, GError **error)
{
	enum time_kind peak = result->metric == METRIC_VIRTUAL ? TIME_MAPPED_PEAK : TIME_PEAK;

	if (result->is_window)
		return time_resolve_window(trace, selection, &query->from, &query->to,
					   metric_is_flow(result->metric) ? TIME_EXIT : TIME_END,
					   &result->from, &result->to, error);
	if (!time_resolve(trace, selection, &query->at, peak, &result->to, error))
		return false;
	result->from = result->to;
	return true;
}

static void blame_delta(void *context, const struct space *space, const struct change *change,
			enum delta_cause cause, const struct holding *delta)
{
	struct run *run = context;
	struct holding counted;

	if (metric_counts(run->result->metric, change, cause, delta, &counted))
		blame_holding(&run->blamer, space, &counted);
}

static void blame_if_in_window(void *blamer, const struct space *space,
			       const struct holding *holding)
{
	if (holding->owner.window)
		blame_holding(blamer, space, holding);
}

void query_blame_space(struct replay *replay, const struct space *space, struct blamer *blamer,
		       struct result *result)
{
	if (result->metric == METRIC_VIRTUAL)
		blame_regions(blamer, space);
	else
		result->guessed_bytes += replay_holdings(
			replay, space,
			result->metric == METRIC_RETAINED ? blame_if_in_window : blame_holding,
			blamer);
}

/* Blames what the selected processes have now. */
static bool take_snapshot(struct run *run, GError **error)
{
	g_autoptr(GPtrArray) spaces = replay_spaces(run->replay);

	for (guint i = 0; i < spaces->len; i++) {
		query_blame_space(run->replay, spaces->pdata[i], &run->blamer, run->result);
		if (!replay_check_limits(run->replay, error))
			return false;
	}
	return true;
}

static bool measure(struct run *run, GError **error)
{
	struct result *result = run->result;
	bool counts_deltas = metric_is_flow(result->metric);
	g_autoptr(GPtrArray) spaces = NULL;

	if (!replay_run_to(run->replay, result->from, error))
		return false;
	result->totals_from = *replay_totals(run->replay);
	run->blamer.add = tally_add_before;
	if (result->metric == METRIC_GROWTH && !take_snapshot(run, error))
		return false;
	run->blamer.add = tally_add;
	if (result->metric == METRIC_RETAINED)
		replay_open_window(run->replay);
	if (counts_deltas)
		replay_observe(run->replay, blame_delta, run);
	if (!replay_run_to(run->replay, result->to, error))
		return false;
	result->totals_to = *replay_totals(run->replay);
	spaces = replay_spaces(run->replay);
	result->space_count = spaces->len;
	return counts_deltas || take_snapshot(run, error);
}

struct result *result_create(enum metric metric)
{
	struct result *result = g_new0(struct result, 1);

	result->metric = metric;
	result->is_window = is_window_metric(metric);
	result->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
	result->labels = g_string_chunk_new(4096);
	return result;
}

void result_destroy(struct result *result)
{
	if (!result)
		return;
	g_array_unref(result->rows);
	g_string_chunk_free(result->labels);
	g_free(result);
}

struct result *query_run(struct trace *trace, const struct selection *selection,
			 const struct query *query, GError **error)
{
	unsigned flags = REPLAY_NO_HANDOVERS | (query->by == BY_THREAD ? REPLAY_THREADS : 0);
	g_autoptr(Result) result = result_create(metric_of(trace, query));
	g_autoptr(Replay) replay = replay_create(trace, selection, flags);
	g_autoptr(Tally) tally = tally_create(trace, replay, query, result);
	struct run run = {replay, result, {.trace = trace, .by = query->by, .context = tally}};

	if (!query_check(query, error) ||
	    !resolve_instants(trace, selection, query, result, error) || !measure(&run, error) ||
	    !tally_finish(tally, error))
		return NULL;
	return g_steal_pointer(&result);
}
