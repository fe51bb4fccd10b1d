#include "report/formats/next_step.h"

#include "text/escape.h"

static void begin(GString *out, const struct report *report, const char *purpose)
{
	const struct selection_spec *spec = report->selection_spec;
	const char *path = trace_summary(report->trace)->name;

	g_string_append_printf(out, "Next, %s:\n  rssblame report %s", purpose,
			       *path == '-' ? "./" : "");
	append_shell_word(out, path);
	if (!spec)
		return;
	append_option(out, "--pid", spec->pids);
	append_option(out, "--comm", spec->comm);
	append_option(out, "--cgroup", spec->cgroup);
}

static void append_window(GString *out, const char *metric, const char *from, const char *to)
{
	append_option(out, "--metric", metric);
	append_option(out, "--from", from);
	append_option(out, "--to", to);
}

static bool has_grown(const struct result *result)
{
	return result->rows->len && g_array_index(result->rows, struct row, 0).bytes > 0;
}

void next_step_append(GString *out, const struct report *report, const struct findings *findings)
{
	const struct query *query = report->query;
	enum metric metric = report->result->metric;
	g_autoptr(GPtrArray) kills = selection_events(report->selection, CHANGE_OOM);
	g_autoptr(GArray) marks = time_marks(report->trace, report->selection);

	if (kills->len && query->at.kind != TIME_OOM) {
		begin(out, report, "to see who held the memory just before the OOM kill");
		append_option(out, "--at", "oom");
	} else if (metric == METRIC_GROWTH && !has_grown(report->result)) {
		begin(out, report, "to see what was resident already");
		append_option(out, "--at", query->to.text ? query->to.text : "end");
	} else if (metric == METRIC_RESIDENT && marks->len > 1) {
		begin(out, report, "to see what came between the marks and stayed");
		append_window(out, report->result->is_estimate ? "live" : "retained",
			      g_array_index(marks, struct named_mark, 0).reference,
			      g_array_index(marks, struct named_mark, marks->len - 1).reference);
	} else if (metric == METRIC_RESIDENT && report->trend &&
		   report->trend->kind <= TREND_FRAGMENTED) {
		begin(out, report, "to see the heap over time, and whole stacks, in a browser");
		append_option(out, "-o", "rssblame.html");
	} else if (metric == METRIC_GROWTH ||
		   (metric == METRIC_RESIDENT && findings->rising.bytes)) {
		begin(out, report, "to see what was made resident and never released");
		append_window(out, "retained", query->from.text,
			      query->at.kind == TIME_OOM ? "oom" : query->to.text);
	} else if (metric == METRIC_RESIDENT && (query->by == BY_TOUCH || query->by == BY_HOLDER)) {
		begin(out, report, "to see who mapped this memory");
		append_option(out, "--at", query->at.kind ? query->at.text : "peak");
		append_option(out, "--by", "map");
	} else {
		begin(out, report, "to explore whole stacks over time in a browser");
		append_option(out, "-o", "rssblame.html");
	}
	g_string_append_c(out, '\n');
}
