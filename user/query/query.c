#include "query/query.h"

#include "query/aggregator.h"
#include "text/error.h"

/* A query while it runs. */
struct query_pass {
	struct replay *replay;
	struct result *result;
	struct aggregator *aggregator;
	bool is_at_start;
};

bool query_check(const struct query *query, GError **error)
{
	const struct metric_definition *metric = &metrics[query->metric];
	bool has_window = query->from.kind || query->to.kind;

	if (query->at.kind && has_window)
		return usage_fail(
			error,
			"--at names an instant, --from and --to a window. Give one or the other.");
	if (metric->is_window && query->at.kind)
		return usage_fail(
			error,
			"`%s` is measured over a window. Give --from and --to in place of --at.",
			metric->name);
	if (query->metric && !metric->is_window && has_window)
		return usage_fail(
			error,
			"`%s` is measured at an instant. Give --at in place of --from and --to.",
			metric->name);
	return true;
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

static bool resolve_instants(struct instants *instants, const struct query *query,
			     struct result *result, GError **error)
{
	enum time_kind last = metrics[result->metric].last;

	if (result->is_window)
		return time_resolve_window(instants, &query->from, &query->to, last, &result->from,
					   &result->to, error);
	if (!time_resolve(instants, &query->at, last, &result->to, error))
		return false;
	result->from = result->to;
	return true;
}

/* The aggregator gives differences, so what it gives at the start is a part of the end too. */
static void add_difference(void *context, const struct space *space, const struct blame *blame,
			   int64_t bytes)
{
	struct query_pass *pass = context;

	if (pass->is_at_start)
		result_add_before(pass->result, space, blame, bytes);
	result_add(pass->result, space, blame, bytes);
}

static void update(struct query_pass *pass)
{
	aggregator_update(pass->aggregator);
	pass->result->guessed_bytes += aggregator_guessed_bytes(pass->aggregator);
}

static void at_start(void *context)
{
	struct query_pass *pass = context;
	const struct metric_definition *metric = &metrics[pass->result->metric];

	pass->result->totals_from = *replay_totals(pass->replay);
	if (metric->is_only_new)
		pass->result->first_epoch = ledger_next_epoch(replay_ledger(pass->replay));
	pass->is_at_start = true;
	if (metric->subtracts_start || metric->is_flow)
		update(pass);
	pass->is_at_start = false;
}

static void at_end(void *context)
{
	struct query_pass *pass = context;
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(pass->replay));

	pass->result->totals_to = *replay_totals(pass->replay);
	pass->result->space_count = spaces->len;
	update(pass);
	aggregator_stop(pass->aggregator);
	result_finish(pass->result);
}

const struct result *query_observe(struct replay *replay, struct instants *instants,
				   const struct query *query, GError **error)
{
	struct query_pass *pass = replay_new(replay, struct query_pass);
	struct result *result =
		result_create(instants->trace, query, metric_of(instants->trace, query));

	replay_keep(replay, result, (GDestroyNotify)result_destroy);
	if (!query_check(query, error) || !resolve_instants(instants, query, result, error))
		return NULL;
	pass->replay = replay;
	pass->result = result;
	pass->aggregator = aggregator_create(replay, result->metric, result_fields(result),
					     add_difference, pass);
	replay_schedule(replay, result->from, at_start, pass);
	replay_schedule(replay, result->to, at_end, pass);
	return result;
}
