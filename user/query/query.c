#include "query/query.h"

#include "query/aggregator.h"
#include "text/error.h"
#include "text/units.h"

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
	if (query->by == BY_HOLDER && query->metric && !metric_has_holders(query->metric))
		return usage_fail(
			error, "`%s` has no holder: only resident pages do. Leave out --by holder.",
			metric->name);
	if (query->metric && !metric->is_window && !metric->is_blocks && has_window &&
	    !(query->metric == METRIC_RESIDENT && query->measure))
		return usage_fail(
			error,
			"`%s` is measured at an instant. Give --at in place of --from and --to.",
			metric->name);
	return true;
}

enum metric query_metric(const struct trace *trace, const struct query *query)
{
	bool is_launched = trace_summary(trace)->header.target == TARGET_COMMAND;

	if (query->metric == METRIC_LIVE && (query->from.kind || query->to.kind))
		return METRIC_LIVE_NEW;
	if (query->metric > METRIC_RESIDENT)
		return query->metric;
	if (query->from.kind || query->to.kind)
		return METRIC_GROWTH;
	return query->metric || query->at.kind || is_launched ? METRIC_RESIDENT : METRIC_GROWTH;
}

static bool check_samples(const struct result *result, GError **error)
{
	const struct trace_summary *summary = trace_summary(result->trace);

	if (!metrics[result->metric].is_blocks || summary->samples)
		return true;
	return report_fail(
		error, "%s has no heap samples, so what is live is not known. %s", summary->name,
		summary->has_sampler
			? "The default report says why, if its heap has any size."
			: "`sudo rssblame -- CMD` samples the heap of a command that it starts.");
}

bool query_check_history(const struct result *result, GError **error)
{
	const struct metric_definition *metric = &metrics[result->metric];
	const struct trace *trace = result->trace;
	const struct trace_gap *gap = trace_last_gap(trace, result->from.time, result->to.time);
	struct short_text from;

	if (!gap || !(metric->is_flow || metric->is_only_new))
		return true;
	from = duration_text(trace_summary(trace)->last.time - gap->to);
	return report_fail(
		error,
		"`%s` needs every change in its window, and %s lacks those from %s to %s. "
		"Ask for `growth`, or for the last %s: --from %ss.",
		metric->name, trace_summary(trace)->name, time_text(trace, gap->from).text,
		time_text(trace, gap->to).text, from.text, seconds_text(gap->to).text);
}

static bool resolve_instants(struct instants *instants, const struct query *query,
			     struct result *result, GError **error)
{
	enum time_kind last = metrics[result->metric].last;

	instants_set_measure(instants, query->measure);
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
	aggregator_variances(pass->aggregator, result_add_variance, pass->result);
	pass->result->guessed_bytes += aggregator_guessed_bytes(pass->aggregator);
}

static void at_start(void *context)
{
	struct query_pass *pass = context;
	const struct metric_definition *metric = &metrics[pass->result->metric];

	pass->result->totals_from = *replay_totals(pass->replay);
	if (metric->is_only_new)
		pass->result->first_epoch = ledger_next_epoch(replay_ledger(pass->replay));
	aggregator_set_first_epoch(pass->aggregator, pass->result->first_epoch);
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
		result_create(instants->trace, query, query_metric(instants->trace, query));

	replay_keep(replay, result, (GDestroyNotify)result_destroy);
	if (!query_check(query, error) || !check_samples(result, error) ||
	    !resolve_instants(instants, query, result, error))
		return NULL;
	if (result->measure & MEASURE_ONCE)
		ledger_track_sharing(replay_ledger(replay));
	if (metrics[result->metric].is_blocks)
		result->division = division_observe(replay, result->to, result->measure);
	pass->replay = replay;
	pass->result = result;
	pass->aggregator = aggregator_create(replay, result->metric, result_fields(result),
					     add_difference, pass);
	replay_schedule(replay, result->from, at_start, pass);
	replay_schedule(replay, result->to, at_end, pass);
	return result;
}
