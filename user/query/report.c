#include "query/report.h"

#include "query/defaults.h"
#include "query/services/window.h"
#include "text/units.h"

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
	return true;
}

static void append_instant(GString *out, const struct trace *trace, const struct time_spec *spec,
			   const char *fallback, struct instant instant)
{
	if (spec->kind == TIME_OFFSET)
		g_string_append(out, time_text(trace, instant.time).text);
	else
		g_string_append_printf(out, "%s (%s)", spec->text ? spec->text : fallback,
				       time_text(trace, instant.time).text);
}

char *report_title(const struct report *report)
{
	const struct query *query = report->query;
	const struct result *result = report->result;
	GString *title = g_string_new(metric_name(result->metric, result->measure));

	if (result->is_window) {
		append_instant(g_string_append(title, " from "), report->trace, &query->from,
			       "start", result->from);
		append_instant(g_string_append(title, " to "), report->trace, &query->to,
			       time_words[metrics[result->metric].last], result->to);
	} else {
		append_instant(g_string_append(title, " at "), report->trace, &query->at, "peak",
			       result->to);
	}
	if (query->by != BY_TOUCH && (query->by != BY_HOLDER || result->is_estimate))
		g_string_append_printf(title, ", by %s", groupings[query->by].name);
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		if (query->kinds & 1U << kind)
			g_string_append_printf(title, ", %s", kind_names[kind]);
	return g_string_free(title, FALSE);
}

char *report_suppressions(const struct result *result)
{
	const struct block_counts *blocks = &result->blocks;

	return g_strdup_printf("hid %s. Of %u block%s, %u skipped (not for leaks), %u matched "
			       "nothing.",
			       size_text(result->suppressed_bytes).text, blocks->all,
			       blocks->all == 1 ? "" : "s", blocks->skipped, blocks->unmatched);
}
