#include "query/defaults.h"

/* Within this part of the peak, the pages at the end are much the same, but their holders newer. */
#define NEAR_PEAK 10
#define LEAST_SAMPLES 8

bool query_prefer_measure(struct query *query, struct instants *instants, GError **error)
{
	if (query->metric == METRIC_RESIDENT || query->has_measure)
		instants_set_measure(instants, query->measure);
	else if (!instants_choose_measure(instants, error))
		return false;
	query->measure = instants->measure;
	return true;
}

void query_prefer_holder(struct query *query, const struct trace *trace)
{
	if (metrics[query_metric(trace, query)].source == METRIC_RESIDENT)
		query->by = BY_HOLDER;
}

static bool end_tells_more(const struct instants *instants, const struct heap_trend *trend)
{
	int64_t peak = instants->peaks.all.resident.bytes;

	return trace_summary(instants->trace)->samples &&
	       (trend->kind <= TREND_FRAGMENTED || trend->size >= peak - peak / NEAR_PEAK);
}

/* Across one, every process would seem new and every page to have changed its owner. */
static uint64_t last_restart(const struct trace *trace)
{
	const GArray *gaps = trace_gaps(trace);

	for (guint i = gaps->len; i--;)
		if (g_array_index(gaps, struct trace_gap, i).cause == GAP_RESTART)
			return g_array_index(gaps, struct trace_gap, i).to;
	return 0;
}

void query_prefer_instant(struct query *query, const struct instants *instants,
			  const struct heap_trend *trend)
{
	g_autoptr(GPtrArray) kills = selection_events(instants->selection, CHANGE_OOM);
	bool is_launched = trace_summary(instants->trace)->header.target == TARGET_COMMAND;
	uint64_t restart = last_restart(instants->trace);

	if (query->metric || query->at.kind || query->from.kind || query->to.kind)
		return;
	if (kills->len)
		query->at = (struct time_spec){.kind = TIME_OOM, .text = "oom"};
	else if (is_launched && query->by == BY_HOLDER && trend && end_tells_more(instants, trend))
		query->at = (struct time_spec){.kind = TIME_END, .text = "end"};
	else if (!is_launched && restart && restart < selection_exit(instants->selection).time)
		query->from = (struct time_spec){TIME_OFFSET, .offset = restart};
}

/* Warm-up counts from the start of a program that allocates, not from a script's before it. */
static struct instant trend_start(const struct instants *instants, struct instant from,
				  struct instant to)
{
	const GPtrArray *processes = trace_processes(instants->trace);
	struct instant first = to;

	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		for (const struct trace_identity *at = process->first; at; at = at->next)
			if (at->samples >= LEAST_SAMPLES && instant_compare(at->first, first) < 0 &&
			    selection_has(instants->selection, at))
				first = at->first;
	}
	return instant_compare(from, first) < 0 && instant_compare(first, to) < 0 ? first : from;
}

bool query_trend_window(const struct query *query, struct instants *instants, struct instant *from,
			struct instant *to, GError **error)
{
	struct time_spec last = query->at.kind ? query->at : query->to;

	if (query->at.kind == TIME_PEAK)
		last = (struct time_spec){0};
	return time_resolve_window(instants, &query->from, &last, TIME_END, from, to, error);
}

bool query_find_trend(const struct query *query, struct instants *instants,
		      struct heap_trend *trend, GError **error)
{
	struct instant from, to;

	if (!query_trend_window(query, instants, &from, &to, error))
		return false;
	if (!query->from.kind)
		from = trend_start(instants, from, to);
	return heap_trend_find(instants->trace, instants->selection, from, to, query->measure,
			       trend, error);
}
