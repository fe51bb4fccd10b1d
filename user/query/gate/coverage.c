#include "query/gate/coverage.h"

#include "text/error.h"
#include "text/process_text.h"
#include "text/units.h"

#define RECOUNT_TIME NS_PER_SECOND /* after a loss, until the pages have owners again */

static enum time_kind last_time_of(const struct report *report)
{
	return report->result->is_window ? report->query->to.kind : report->query->at.kind;
}

bool report_follows_run(const struct report *report)
{
	enum time_kind kind = last_time_of(report);

	return kind == TIME_UNSET || kind == TIME_END || kind == TIME_PEAK;
}

static bool check_file(const struct trace_summary *summary, GError **error)
{
	if (summary->complete && !summary->damage)
		return true;
	return report_fail(error, "the trace is %s after %s, so the rest of the run is unknown.",
			   summary->damage ? "damaged" : "incomplete",
			   duration_text(summary->last.time).text);
}

/* Lost events can hold whole processes, so nothing bounds them. */
static bool check_losses(const struct report *report, GError **error)
{
	const GPtrArray *losses = trace_events(report->trace, CHANGE_LOSS);
	const struct result *result = report->result;
	bool starts_afresh = result->is_window && !metrics[result->metric].subtracts_start;

	for (guint i = 0; i < losses->len; i++) {
		const struct trace_event *loss = losses->pdata[i];
		bool is_over = starts_afresh && loss->at.time + RECOUNT_TIME <= result->from.time;

		if (loss->change.loss.events > loss->change.loss.marks && !is_over)
			return report_fail(
				error,
				"the recorder had lost events by %s, which can hide any amount. "
				"Record with a larger --buffer.",
				time_text(report->trace, loss->at.time).text);
	}
	return true;
}

/* A peak may lie in a gap, and an instant in one is another instant. */
static bool check_gaps(const struct report *report, GError **error)
{
	const struct result *result = report->result;
	const struct trace_summary *summary = trace_summary(report->trace);
	bool is_peak = !result->is_window && report_follows_run(report) &&
		       last_time_of(report) != TIME_END;
	const struct trace_gap *gap = trace_last_gap(report->trace, is_peak ? 0 : result->from.time,
						     is_peak ? UINT64_MAX : result->to.time + 1);

	if (is_peak && summary->starts_late && summary->header.target == TARGET_COMMAND)
		return report_fail(error,
				   "the trace lacks the start of the run, so its peak is unknown.");
	return !gap ||
	       report_fail(error, "the trace has a gap from %s to %s, which can hide any amount.",
			   time_text(report->trace, gap->from).text,
			   time_text(report->trace, gap->to).text);
}

static bool check_exits(const struct report *report, GError **error)
{
	const GPtrArray *processes = trace_processes(report->trace);

	if (trace_summary(report->trace)->header.target != TARGET_COMMAND ||
	    !(report_follows_run(report) || last_time_of(report) == TIME_EXIT))
		return true;
	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		if (!process_has_status(process) &&
		    selection_has(report->selection, process->latest))
			return report_fail(
				error,
				"the recording ended while %s (PID %s) still ran. Record to its "
				"exit, or end the measurement at a mark or an offset.",
				process->latest->comm, process->pid_text);
	}
	return true;
}

static bool check_processes(const struct report *report, GError **error)
{
	const struct result *result = report->result;
	bool saw_flow = metrics[result->metric].is_flow &&
			(totals_rss(&result->totals_from) || result->rows->len ||
			 result->filtered_bytes || result->suppressed_bytes);

	if (!trace_processes(report->trace)->len)
		return report_fail(error, "the recording met no process, so nothing was measured.");
	if (!result->space_count && !saw_flow)
		return report_fail(error,
				   "no selected process was alive at %s, so nothing was measured.",
				   time_text(report->trace, result->to.time).text);
	if (result->is_window && result->from.time == result->to.time)
		return report_fail(error, "the window is empty, so nothing was measured.");
	return true;
}

/* Filters also see the names of regions, threads and processes, which no stack holds. */
static bool keeps_a_label(const struct report *report)
{
	enum grouping by = report->query->by == BY_HOLDER ? BY_TOUCH : report->query->by;
	struct query probe = {.metric = METRIC_FAULTED,
			      .measure = report->query->measure,
			      .by = by,
			      .filter = report->query->filter};
	g_autoptr(Replay) replay = replay_create(report->trace, report->selection);
	const struct result *faulted = query_observe(replay, report->instants, &probe, NULL),
			    *resident;

	probe.metric = METRIC_RESIDENT;
	resident = query_observe(replay, report->instants, &probe, NULL);
	return faulted && resident && replay_run(replay, NULL) &&
	       (faulted->rows->len || resident->rows->len);
}

bool check_filter(const struct report *report, GError **error)
{
	struct stack_filter *filter = report->query->filter;

	if (!filter || report->result->rows->len)
		return true;
	for (uint32_t stack = STACK_FIRST_FREE; stack < trace_stack_limit(report->trace); stack++) {
		enum verdict verdict = stack_filter_judge(filter, report->trace, stack, NULL);

		/* All that --focus picks may well be known leaks, but not all of a program. */
		if (verdict == VERDICT_KEPT ||
		    (verdict == VERDICT_SUPPRESSED && report->filter_spec->focus))
			return true;
	}
	return keeps_a_label(report) ||
	       report_fail(error,
			   "--focus, --ignore and --suppress leave no stack of the whole trace, so "
			   "nothing was measured. Check them for a misspelt or empty name.");
}

bool check_coverage(const struct report *report, GError **error)
{
	return check_file(trace_summary(report->trace), error) && check_processes(report, error) &&
	       check_losses(report, error) && check_gaps(report, error) &&
	       check_exits(report, error);
}
