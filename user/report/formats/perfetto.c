/* Chrome's trace event JSON, which Perfetto reads: RSS counters, marks and memory calls. */
#include <string.h>

#include "containers/id_table.h"
#include "report/encode/json.h"
#include "report/formats/format.h"
#include "text/call_text.h"
#include "text/escape.h"

/* A counter keeps its highest and its last value in each of this many parts of the trace. */
#define COUNTER_PERIODS 10000
/* No PID reaches the kernel's PID_MAX_LIMIT, so a reused one is told apart above it. */
#define PID_LIMIT (INT64_C(1) << 22)

struct reading {
	uint64_t time;
	struct totals totals;
};

struct counter {
	const struct trace_process *process;
	bool pending; /* the readings are still to be written */
	struct reading highest, latest;
};

struct export
{
	const struct report *report;
	struct replay *replay;
	struct json json;
	struct stack_texts *sites;
	uint64_t period;
	GHashTable *counters; /* by process id, so that their order is the same in every run */
};

static void begin_event(struct export *export, const char *phase, const char *name,
			const struct trace_process *process, uint32_t tid, uint64_t time)
{
	int64_t offset = process ? (process->ordinal - 1) * PID_LIMIT : 0;
	g_autofree char *plain = plain_text(name);
	struct json *json = &export->json;

	json_begin_object(json, NULL);
	json_string(json, "ph", phase);
	json_string(json, "name", plain);
	json_int(json, "pid", process ? offset + process->pid : 0);
	json_int(json, "tid", process ? offset + (tid ? tid : process->pid) : 0);
	/* Microseconds, with the nanoseconds as decimals. */
	fprintf(json->out, ", \"ts\": %" G_GUINT64_FORMAT ".%03u", time / 1000,
		(unsigned)(time % 1000));
}

static void end_with_arguments(struct json *json)
{
	json_end_object(json);
	json_end_object(json);
}

static void write_name(struct export *export, const char *type, const struct trace_process *process,
		       uint32_t tid, const char *name)
{
	g_autofree char *plain = plain_text(name);

	begin_event(export, "M", type, process, tid, 0);
	json_begin_object(&export->json, "args");
	json_string(&export->json, "name", plain);
	end_with_arguments(&export->json);
}

static void write_reading(struct export *export, const struct trace_process *process,
			  const struct reading *reading)
{
	begin_event(export, "C", "RSS", process, 0, reading->time);
	json_begin_object(&export->json, "args");
	json_int(&export->json, "bytes", totals_rss(&reading->totals));
	end_with_arguments(&export->json);
	begin_event(export, "C", "RSS by kind", process, 0, reading->time);
	json_begin_object(&export->json, "args");
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		json_int(&export->json, kind_names[kind], reading->totals.resident[kind]);
	end_with_arguments(&export->json);
}

static void flush_counter(void *id G_GNUC_UNUSED, void *value, void *export)
{
	struct counter *counter = value;

	if (!counter->pending)
		return;
	if (totals_rss(&counter->highest.totals) > totals_rss(&counter->latest.totals))
		write_reading(export, counter->process, &counter->highest);
	write_reading(export, counter->process, &counter->latest);
	counter->pending = false;
}

static void take_reading(struct export *export, const struct trace_process *process,
			 const struct totals *totals)
{
	struct reading reading = {replay_instant(export->replay).time, *totals};
	struct counter *counter = g_hash_table_lookup(export->counters, id_key(process->id));

	if (!counter) {
		counter = g_new0(struct counter, 1);
		counter->process = process;
		g_hash_table_insert(export->counters, id_key(process->id), counter);
	} else if (!memcmp(counter->latest.totals.resident, totals->resident,
			   sizeof(totals->resident))) {
		return;
	}
	if (reading.time / export->period != counter->latest.time / export->period)
		flush_counter(NULL, counter, export);
	if (!counter->pending || totals_rss(totals) > totals_rss(&counter->highest.totals))
		counter->highest = reading;
	counter->latest = reading;
	counter->pending = true;
}

/* Makes every counter exact at this instant. */
static void settle_counters(struct export *export)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(export->replay));

	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];

		take_reading(export, space->identity->process, &space->totals);
	}
	g_hash_table_foreach(export->counters, flush_counter, export);
}

static void close_counter(struct export *export, const struct trace_process *process)
{
	struct reading nothing = {.time = replay_instant(export->replay).time};
	struct counter *counter = g_hash_table_lookup(export->counters, id_key(process->id));

	if (!counter)
		return;
	flush_counter(NULL, counter, export);
	write_reading(export, process, &nothing);
	g_hash_table_remove(export->counters, id_key(process->id));
}

/* `scope` is "g" for the whole trace, "p" for a process or "t" for a thread. */
static void begin_instant(struct export *export, const char *category, const char *name,
			  const char *scope, const struct trace_process *process,
			  const struct change *change)
{
	begin_event(export, "i", name, process, change->tid, change->time);
	json_string(&export->json, "cat", category);
	json_string(&export->json, "s", scope);
	json_begin_object(&export->json, "args");
}

static void write_call(struct export *export, const struct trace_process *process,
		       const struct change *change)
{
	g_autofree char *text = call_text(change);
	g_autofree char *name = g_strndup(text, strcspn(text, "("));
	struct json *json = &export->json;

	begin_instant(export, "mapping", name, "t", process, change);
	json_string(json, "call", text);
	json_string(json, "site", stack_text(export->sites, change->stack));
	json_int(json, "rss_change_bytes", change->call.pages * (int64_t)PAGE_BYTES);
	end_with_arguments(json);
}

static void write_mark(struct export *export, const struct trace_process *process,
		       const struct change *change)
{
	settle_counters(export);
	begin_instant(export, "mark", trace_string(export->report->trace, change->mark.name), "g",
		      process, change);
	end_with_arguments(&export->json);
}

static void write_process_event(struct export *export, const char *name,
				const struct trace_identity *identity, const struct change *change)
{
	begin_instant(export, "process", name, "p", identity->process, change);
	json_string(&export->json, "command", identity->command);
	end_with_arguments(&export->json);
}

static void write_event(struct export *export, const struct trace_identity *identity,
			const struct change *change)
{
	switch (change->type) {
	case CHANGE_CALL:
		write_call(export, identity->process, change);
		break;
	case CHANGE_MARK:
		write_mark(export, identity->process, change);
		break;
	case CHANGE_THREAD:
		write_name(export, "thread_name", identity->process, change->tid,
			   trace_string(export->report->trace, change->thread.name));
		break;
	case CHANGE_PROCESS_EXEC:
		write_process_event(export, "exec", identity, change);
		break;
	case CHANGE_OOM:
		settle_counters(export);
		write_process_event(export, "oom", identity, change);
		break;
	case CHANGE_PROCESS_EXIT:
		write_process_event(export, "exit", identity, change);
		break;
	default:
		break;
	}
}

static void write_change(struct export *export, const struct change *change)
{
	const struct trace_process *process = trace_process(export->report->trace, change->process);
	const struct space *space = replay_space(export->replay, change->space);
	const struct trace_identity *identity = replay_identity(export->replay, change->process);

	if (space && space->identity)
		take_reading(export, space->identity->process, &space->totals);
	if (process && change->type == CHANGE_PROCESS_EXIT)
		identity = process->latest;
	if (identity && selection_has(export->report->selection, identity))
		write_event(export, identity, change);
	else if (!process && change->type == CHANGE_MARK)
		write_mark(export, NULL, change);
	if (process && change->type == CHANGE_PROCESS_EXIT)
		close_counter(export, process);
}

static void write_process_names(struct export *export)
{
	const GPtrArray *processes = trace_processes(export->report->trace);

	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		if (selection_has_process(export->report->selection, process))
			write_name(export, "process_name", process, 0, process->latest->comm);
	}
}

static bool write_events(struct export *export, GError **error)
{
	const struct report *report = export->report;
	const struct trace_summary *summary = trace_summary(report->trace);
	struct instant from = report->query->from.kind ? report->result->from : summary->start;
	struct instant to = report->query->to.kind ? report->result->to : summary->last;

	export->period = (to.time - from.time) / COUNTER_PERIODS + 1;
	if (!replay_run_to(export->replay, from, error))
		return false;
	write_process_names(export);
	settle_counters(export);
	while (replay_instant(export->replay).position < to.position) {
		const struct change *change = replay_step(export->replay, error);

		if (!change)
			return false;
		write_change(export, change);
	}
	settle_counters(export);
	return true;
}

static void write_completeness(struct json *json, const struct trace_summary *summary)
{
	json_begin_object(json, "otherData");
	json_bool(json, "complete", summary->complete);
	json_int(json, "lost_events", summary->lost_events);
	json_int(json, "lost_stacks", summary->lost_stacks);
	json_end_object(json);
}

bool perfetto_write(const struct report *report, void *observed G_GNUC_UNUSED, FILE *out,
		    GError **error)
{
	g_autoptr(Replay) replay = replay_create(report->trace, report->selection);
	g_autoptr(GHashTable) counters = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(StackTexts) sites =
		stack_texts_create(report->trace, STACK_CALL_SITE, render_call_site);
	struct export export = {.report = report,
				.replay = replay,
				.json = {.out = out},
				.sites = sites,
				.counters = counters};

	json_begin_object(&export.json, NULL);
	json_begin_array(&export.json, "traceEvents");
	if (!write_events(&export, error))
		return false;
	json_end_array(&export.json);
	json_string(&export.json, "displayTimeUnit", "ms");
	write_completeness(&export.json, trace_summary(report->trace));
	json_end_object(&export.json);
	return true;
}
