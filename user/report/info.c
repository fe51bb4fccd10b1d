#include "report/info.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "query/caveats.h"
#include "report/encode/json.h"
#include "text/escape.h"
#include "text/process_text.h"
#include "text/units.h"

#define COMM_COLUMNS 16
#define COMMAND_COLUMNS 60

static const char *const target_names[] = {
	[TARGET_COMMAND] = "command", [TARGET_PIDS] = "pids", [TARGET_COMM] = "comm",
	[TARGET_CGROUP] = "cgroup",   [TARGET_ALL] = "all",
};

static int64_t peak_of(const struct instants *instants, const struct trace_process *process)
{
	const struct peak_pair *peak = g_hash_table_lookup(instants->peaks.by_process, process);

	return peak ? peak->resident.bytes : 0;
}

static char *started_text(const struct trace_header *header)
{
	g_autoptr(GDateTime) time =
		g_date_time_new_from_unix_utc((gint64)(header->wall_time / NS_PER_SECOND));

	return g_date_time_format_iso8601(time);
}

G_GNUC_PRINTF(3, 4) static void print_field(FILE *out, const char *name, const char *format, ...)
{
	g_autofree char *plain = NULL;
	va_list arguments;

	va_start(arguments, format);
	plain = plain_vprintf(format, arguments);
	va_end(arguments);
	fprintf(out, "%-10s %s\n", name, plain);
}

static void print_summary(const struct trace *trace, FILE *out)
{
	const struct trace_summary *summary = trace_summary(trace);
	g_autofree char *target =
		target_describe(summary->header.target, summary->header.target_text);
	g_autofree char *started = started_text(&summary->header);
	g_autoptr(GPtrArray) caveats = caveats_of(trace, NULL);

	print_field(out, "Trace:", "%s, %s, %" PRIu64 " changes, %s", summary->name,
		    size_text((int64_t)summary->file_bytes).text, summary->last.position,
		    summary->complete ? "complete" : "incomplete");
	print_field(out, "Target:", "%s", target);
	print_field(out, "Recorded:", "%s for %s, on Linux %s, by rssblame %s", started,
		    duration_text(summary->last.time).text, summary->header.kernel,
		    summary->header.recorder);
	if (time_is_by_clock(trace))
		print_field(out, "Clock:", "%s to %s, in local time", clock_text(trace, 0).text,
			    clock_text(trace, summary->last.time).text);
	print_field(out, "Lost:", "%" PRIu64 " events, %" PRIu64 " stacks", summary->lost_events,
		    summary->lost_stacks);
	print_field(out, "Audit:", "corrected %s",
		    size_text((int64_t)summary->audit_corrected_bytes).text);
	if (summary->sample_mean)
		print_field(out, "Heap:", "%" PRIu64 " blocks sampled, one in %s", summary->samples,
			    size_text(summary->sample_mean).text);
	if (trace_censuses(trace)->len)
		print_field(out, "Censuses:", "%u", trace_censuses(trace)->len);
	for (guint i = 0; i < caveats->len; i++)
		print_field(out, "Warning:", "%s", (const char *)caveats->pdata[i]);
}

#define PROCESS_COLUMNS "%9s %9s %*s %*s %10s  %-9s %s\n"

static int time_columns(const struct trace *trace)
{
	return MAX(9, (int)strlen(time_text(trace, 0).text) + 1);
}

static void print_process(const struct trace *trace, const struct trace_process *process,
			  int64_t peak, FILE *out)
{
	g_autoptr(GString) names = g_string_new(NULL);
	g_autofree char *fate = fate_text(process);
	int columns = time_columns(trace);

	append_fitted(names, process->latest->comm, COMM_COLUMNS, TRUE);
	append_fitted(names, process->title ?: process->latest->command, COMMAND_COLUMNS, FALSE);
	fprintf(out, PROCESS_COLUMNS, process->pid_text,
		process->parent ? process->parent->pid_text : "-", columns,
		time_text(trace, process->first->first.time).text, columns,
		process->exited ? time_text(trace, process->latest->last.time).text : "-",
		size_text(peak).text, fate, g_strchomp(names->str));
}

static void print_marks(const struct trace *trace, const struct selection *selection, FILE *out)
{
	g_autoptr(GArray) marks = time_marks(trace, selection);

	fprintf(out, marks->len ? "\n%*s %9s  %s\n" : "\nNo marks.\n", time_columns(trace), "TIME",
		"PID", "MARK");
	for (guint i = 0; i < marks->len; i++) {
		const struct named_mark *mark = &g_array_index(marks, struct named_mark, i);
		const struct trace_identity *identity = mark->event->identity;
		g_autofree char *reference = plain_text(mark->reference);

		fprintf(out, "%*s %9s  %s\n", time_columns(trace),
			time_text(trace, mark->event->at.time).text,
			identity ? identity->process->pid_text : "shell", reference);
	}
}

void info_write_text(const struct instants *instants, FILE *out)
{
	const struct trace *trace = instants->trace;
	const GPtrArray *processes = trace_processes(trace);

	print_summary(trace, out);
	fprintf(out, "\n" PROCESS_COLUMNS, "PID", "PARENT", time_columns(trace), "START",
		time_columns(trace), "END", "PEAK RSS", "STATUS", "NAME            COMMAND");
	for (guint i = 0; i < processes->len; i++)
		print_process(trace, processes->pdata[i], peak_of(instants, processes->pdata[i]),
			      out);
	print_marks(trace, instants->selection, out);
}

static void write_process(struct json *json, const struct trace_process *process, int64_t peak)
{
	json_begin_object(json, NULL);
	json_process(json, process);
	json_string(json, "parent", process->parent ? process->parent->pid_text : NULL);
	json_string(json, "comm", process->latest->comm);
	json_string(json, "command", process->latest->command);
	if (process->title)
		json_string(json, "title", process->title);
	json_string(json, "cgroup", process->latest->cgroup);
	json_string(json, "service", process->latest->service->name);
	json_seconds(json, "start", process->first->first.time);
	json_seconds(json, "end", process->latest->last.time);
	json_int(json, "peak_rss", peak);
	json_bool(json, "exited", process->exited);
	json_bool(json, "oom_killed", process->oom_killed);
	if (process_has_status(process) && WIFEXITED(process->status))
		json_int(json, "exit_code", WEXITSTATUS(process->status));
	else if (process_has_status(process))
		json_int(json, "signal", WTERMSIG(process->status));
	json_end_object(json);
}

static void write_marks(struct json *json, const struct trace *trace,
			const struct selection *selection)
{
	g_autoptr(GArray) marks = time_marks(trace, selection);

	json_begin_array(json, "marks");
	for (guint i = 0; i < marks->len; i++) {
		const struct named_mark *mark = &g_array_index(marks, struct named_mark, i);

		json_begin_object(json, NULL);
		json_string(json, "name", mark->name);
		json_string(json, "reference", mark->reference);
		json_seconds(json, "time", mark->event->at.time);
		if (mark->event->identity)
			json_process(json, mark->event->identity->process);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_gaps(struct json *json, const GArray *gaps)
{
	json_begin_array(json, "gaps");
	for (guint i = 0; i < gaps->len; i++) {
		const struct trace_gap *gap = &g_array_index(gaps, struct trace_gap, i);

		json_begin_object(json, NULL);
		json_seconds(json, "from", gap->from);
		json_seconds(json, "to", gap->to);
		json_string(json, "cause", gap->cause == GAP_RESTART ? "restart" : "thinned");
		json_end_object(json);
	}
	json_end_array(json);
}

void info_write_json(const struct instants *instants, FILE *out)
{
	const struct trace *trace = instants->trace;
	const struct trace_summary *summary = trace_summary(trace);
	const GPtrArray *processes = trace_processes(trace);
	g_autofree char *started = started_text(&summary->header);
	struct json json = {.out = out};

	json_begin_document(&json, trace);
	json_int(&json, "audit_corrected_bytes", (int64_t)summary->audit_corrected_bytes);
	json_int(&json, "trace_version", summary->version);
	json_int(&json, "changes", (int64_t)summary->last.position);
	if (summary->has_sampler)
		json_int(&json, "heap_samples", (int64_t)summary->samples);
	json_string(&json, "target_kind", target_names[summary->header.target]);
	json_string(&json, "target", summary->header.target_text);
	json_string(&json, "kernel", summary->header.kernel);
	json_string(&json, "recorder", summary->header.recorder);
	json_string(&json, "started", started);
	json_seconds(&json, "duration", summary->last.time);
	json_begin_array(&json, "processes");
	for (guint i = 0; i < processes->len; i++)
		write_process(&json, processes->pdata[i], peak_of(instants, processes->pdata[i]));
	json_end_array(&json);
	write_marks(&json, trace, instants->selection);
	if (trace_gaps(trace)->len)
		write_gaps(&json, trace_gaps(trace));
	json_end_object(&json);
}
