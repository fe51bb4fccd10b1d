#include "query/report.h"

#include "query/caveats.h"
#include "query/compare/comparison.h"
#include "query/defaults.h"
#include "query/services/window.h"
#include "text/units.h"

#define FEW_CENSUSES 3

bool report_observe_services(struct report *report, struct replay *replay, GError **error)
{
	struct instant from, to, shown = report->result->to;

	if (!query_trend_window(report->query, report->instants, &from, &to, error))
		return false;
	/* The peak may lie in the teardown, and a flow counts up to the exit. */
	if (instant_compare(shown, to) > 0)
		shown = to;
	if (instant_compare(shown, from) < 0)
		from = shown;
	report->services_from = from;
	report->services_to = to;
	report->services = service_trends_observe(replay, report->query, from, shown, to);
	report->heaps =
		replay_keep(replay, process_heaps(report->trace, report->selection, from, to),
			    (GDestroyNotify)g_array_unref);
	return true;
}

const struct process_heap *report_shown_heap(const struct report *report)
{
	const struct query *query = report->query;
	bool has_heap = !query->kinds || query->kinds & 1U << KIND_ANON;

	return query->by == BY_HOLDER && has_heap && !query->filter && report_has_measure(report)
		       ? leading_heap(report->heaps)
		       : NULL;
}

enum trend_kind report_heap_verdict(const struct report *report, const struct process_heap *heap)
{
	if (heap->contents->verdict == TREND_STEADY && heap->identity->process->exited)
		return TREND_SHORT;
	if (heap->contents->verdict != TREND_GROWING || heap->contents->count > FEW_CENSUSES)
		return heap->contents->verdict;
	for (guint i = 0; i < report->services->len; i++) {
		const struct service_trend *trend = service_trend_at(report->services, i);

		if (trend->service == heap->identity->service &&
		    (trend->shape == SHAPE_FILLED || trend->shape == SHAPE_SAWTOOTH ||
		     trend->shape == SHAPE_STEP))
			return TREND_SHORT;
	}
	return TREND_GROWING;
}

const struct process_heap *report_judged_heap(const struct report *report)
{
	const struct process_heap *heap = report_shown_heap(report);
	const struct service_trend *rising = heap ? fastest_rising(report->services) : NULL;

	if (!heap || report_heap_verdict(report, heap) != heap->contents->verdict ||
	    (report->trend && report->trend->kind != TREND_UNSEEN))
		return NULL;
	if (rising &&
	    (rising->shape != SHAPE_RISING || rising->service != heap->identity->service ||
	     heap->contents->verdict > TREND_FRAGMENTED))
		return NULL;
	return heap;
}

/* A comparison has each instant twice, so it gives only what was asked for. */
static void append_instant(GString *out, const struct report *report, const struct time_spec *spec,
			   const char *fallback, struct instant instant)
{
	const char *word = spec->text ? spec->text : fallback;

	if (report->comparison)
		g_string_append(out, word);
	else if (spec->kind == TIME_OFFSET)
		g_string_append(out, time_text(report->trace, instant.time).text);
	else
		g_string_append_printf(out, "%s (%s)", word,
				       time_text(report->trace, instant.time).text);
}

const char *metric_noun(enum metric metric, enum measure measure)
{
	return metric == METRIC_RESIDENT && measure ? measures[measure].noun : metrics[metric].name;
}

char *report_title(const struct report *report)
{
	const struct query *query = report->query;
	const struct result *result = report->result;
	GString *title = g_string_new(metric_noun(result->metric, result->measure));

	if (result->is_window) {
		append_instant(g_string_append(title, " from "), report, &query->from, "start",
			       result->from);
		append_instant(g_string_append(title, " to "), report, &query->to,
			       time_words[metrics[result->metric].last], result->to);
	} else {
		append_instant(g_string_append(title, " at "), report, &query->at, "peak",
			       result->to);
	}
	if (query->by != BY_TOUCH && (query->by != BY_HOLDER || result->is_estimate))
		g_string_append_printf(title, ", by %s", groupings[query->by].name);
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		if (query->kinds & 1U << kind)
			g_string_append_printf(title, ", %s", kind_names[kind]);
	return g_string_free(title, FALSE);
}

const struct report *report_of_trace(const struct report *report)
{
	return report->comparison ? report->comparison->sides[SIDE_NEW] : report;
}

GPtrArray *report_caveats(const struct report *report)
{
	return report->comparison ? comparison_caveats(report->comparison)
				  : caveats_of(report->trace, report->result);
}

char *report_suppressions(const struct result *result)
{
	const struct block_counts *blocks = &result->blocks;

	return g_strdup_printf("hid %s. Of %u block%s, %u skipped (not for leaks), %u matched "
			       "nothing.",
			       size_text(result->suppressed_bytes).text, blocks->all,
			       blocks->all == 1 ? "" : "s", blocks->skipped, blocks->unmatched);
}
