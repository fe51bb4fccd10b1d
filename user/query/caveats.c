#include "query/caveats.h"

#include <inttypes.h>

#include "text/units.h"

#define ADD(caveats, ...) g_ptr_array_add(caveats, g_strdup_printf(__VA_ARGS__))

static void add_losses(GPtrArray *caveats, const struct trace_summary *summary)
{
	double all = (double)summary->lost_events + (double)summary->received_events;
	uint64_t events = summary->lost_events - summary->dropped_marks;

	if (summary->dropped_marks)
		ADD(caveats,
		    "The recorder dropped %" PRIu64 " marks, as the programs made more than a "
		    "trace keeps. That changes no figure.",
		    summary->dropped_marks);
	if (events)
		ADD(caveats,
		    "The recorder lost %" PRIu64 " events (%.3g%%), so some pages lack their "
		    "owner or their time. Record with a larger --buffer.",
		    events, 100 * (double)events / all);
	if (summary->lost_stacks)
		ADD(caveats,
		    "The recorder lost %" PRIu64 " stacks; their bytes are under [stack lost]. "
		    "Record with a larger --buffer.",
		    summary->lost_stacks);
}

static bool bears_on(const struct trace_gap *gap, const struct result *result)
{
	/* A restart at the window's start is why it starts there. */
	if (result->is_window)
		return gap->to + (gap->cause == GAP_RESTART) > result->from.time &&
		       gap->from <= result->to.time;
	return gap->cause != GAP_SKIPPED || !result->query.at.kind || gap->from == result->to.time;
}

static void add_gaps(GPtrArray *caveats, const struct trace *trace, const struct result *result)
{
	const GArray *gaps = trace_gaps(trace);
	struct trace_gap spans[GAP_RESTART + 1] = {0};
	unsigned counts[GAP_RESTART + 1] = {0};

	for (guint i = 0; i < gaps->len; i++) {
		const struct trace_gap *gap = &g_array_index(gaps, struct trace_gap, i);

		if (result && !bears_on(gap, result))
			continue;
		if (!counts[gap->cause]++ || gap->cause == GAP_RESTART)
			spans[gap->cause].from = gap->from;
		spans[gap->cause].to = gap->to;
	}
	if (counts[GAP_THINNED])
		ADD(caveats,
		    "From %s to %s the history is thinned to checkpoints (%u gap%s). Between two, "
		    "peaks are unknown, nothing counts as faulted, released or retained, and a "
		    "time means the earlier one.",
		    time_text(trace, spans[GAP_THINNED].from).text,
		    time_text(trace, spans[GAP_THINNED].to).text, counts[GAP_THINNED],
		    counts[GAP_THINNED] == 1 ? "" : "s");
	if (counts[GAP_SKIPPED] && result)
		ADD(caveats,
		    "Up to %s only checkpoints were read, so a peak or an OOM kill before then is "
		    "left out. `--from start` reads all.",
		    time_text(trace, spans[GAP_SKIPPED].to).text);
	if (counts[GAP_RESTART])
		ADD(caveats,
		    "Nothing was recorded from %s to %s%s. After such a gap, processes count as "
		    "new, and what they held is [before tracing].",
		    time_text(trace, spans[GAP_RESTART].from).text,
		    time_text(trace, spans[GAP_RESTART].to).text,
		    counts[GAP_RESTART] == 1 ? "" : ", nor at earlier restarts");
}

GPtrArray *caveats_of(const struct trace *trace, const struct result *result)
{
	const struct trace_summary *summary = trace_summary(trace);
	GPtrArray *caveats = g_ptr_array_new_with_free_func(g_free);
	struct short_text length = duration_text(summary->last.time);

	if (summary->damage)
		ADD(caveats,
		    "The trace is damaged and incomplete: %s. "
		    "Only its first %s could be read.",
		    summary->damage, length.text);
	else if (!summary->complete)
		ADD(caveats,
		    "The trace is incomplete after %s: it is still being "
		    "written, its recorder died, or it was cut.",
		    length.text);
	add_gaps(caveats, trace, result);
	add_losses(caveats, summary);
	if (result && result->guessed_bytes)
		ADD(caveats,
		    "%s left from unknown addresses, and was taken off "
		    "the largest owners%s.",
		    size_text((int64_t)result->guessed_bytes).text,
		    result->measure & MEASURE_ONCE ? ". If it was shared, the total is too low"
						   : " to keep the total exact");
	if (result && result->measure & MEASURE_ONCE && !trace_knows_sharers(trace))
		ADD(caveats, "This recording does not say which anonymous pages were shared before "
			     "the attach, so those count in each process.");
	if (result && result_unsampled_bytes(result))
		ADD(caveats,
		    "%s of resident heap gave no samples, so what is live there is left out.",
		    size_text(result_unsampled_bytes(result)).text);
	return caveats;
}
