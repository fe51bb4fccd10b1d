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
	int64_t live; /* -1 where the heap is not sampled */
};

struct counter {
	const struct trace_process *process;
	bool pending; /* the readings are still to be written */
	struct reading highest, latest;
};

struct exporter {
	const struct report *report;
	struct replay *replay;
	struct json json;
	struct stack_texts *sites;
	uint64_t period;
	GHashTable *counters; /* by process id, so that their order is the same in every run */
};

static void begin_event(struct exporter *exporter, const char *phase, const char *name,
			const struct trace_process *process, uint32_t tid, uint64_t time)
{
	int64_t offset = process ? (process->ordinal - 1) * PID_LIMIT : 0;
	g_autofree char *plain = plain_text(name);
	struct json *json = &exporter->json;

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

static void write_name(struct exporter *exporter, const char *type,
		       const struct trace_process *process, uint32_t tid, const char *name)
{
	g_autofree char *plain = plain_text(name);

	begin_event(exporter, "M", type, process, tid, 0);
	json_begin_object(&exporter->json, "args");
	json_string(&exporter->json, "name", plain);
	end_with_arguments(&exporter->json);
}

static void write_reading(struct exporter *exporter, const struct trace_process *process,
			  const struct reading *reading)
{
	begin_event(exporter, "C", "RSS", process, 0, reading->time);
	json_begin_object(&exporter->json, "args");
	json_int(&exporter->json, "bytes", totals_rss(&reading->totals));
	end_with_arguments(&exporter->json);
	begin_event(exporter, "C", "RSS by kind", process, 0, reading->time);
	json_begin_object(&exporter->json, "args");
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		json_int(&exporter->json, kind_names[kind], reading->totals.resident[kind]);
	end_with_arguments(&exporter->json);
	if (reading->live < 0)
		return;
	begin_event(exporter, "C", "Live in the heap, estimated", process, 0, reading->time);
	json_begin_object(&exporter->json, "args");
	json_int(&exporter->json, "bytes", reading->live);
	end_with_arguments(&exporter->json);
}

static void flush_counter(void *id G_GNUC_UNUSED, void *value, void *exporter)
{
	struct counter *counter = value;

	if (!counter->pending)
		return;
	if (totals_rss(&counter->highest.totals) > totals_rss(&counter->latest.totals))
		write_reading(exporter, counter->process, &counter->highest);
	write_reading(exporter, counter->process, &counter->latest);
	counter->pending = false;
}

static void take_reading(struct exporter *exporter, const struct space *space)
{
	const struct trace_process *process = space->identity->process;
	const struct totals *totals = &space->totals;
	struct reading reading = {replay_instant(exporter->replay).time, *totals,
				  heap_is_sampled(space->heap) ? (int64_t)MAX(space->heap->live, 0)
							       : -1};
	struct counter *counter = g_hash_table_lookup(exporter->counters, id_key(process->id));

	if (!counter) {
		counter = g_new0(struct counter, 1);
		counter->process = process;
		g_hash_table_insert(exporter->counters, id_key(process->id), counter);
	} else if (reading.live == counter->latest.live &&
		   !memcmp(counter->latest.totals.resident, totals->resident,
			   sizeof(totals->resident))) {
		return;
	}
	if (reading.time / exporter->period != counter->latest.time / exporter->period)
		flush_counter(NULL, counter, exporter);
	if (!counter->pending || totals_rss(totals) > totals_rss(&counter->highest.totals))
		counter->highest = reading;
	counter->latest = reading;
	counter->pending = true;
}

/* Makes every counter exact at this instant. */
static void settle_counters(struct exporter *exporter)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(exporter->replay));

	for (guint i = 0; i < spaces->len; i++)
		take_reading(exporter, spaces->pdata[i]);
	g_hash_table_foreach(exporter->counters, flush_counter, exporter);
}

static void close_counter(struct exporter *exporter, const struct trace_process *process)
{
	struct reading nothing = {.time = replay_instant(exporter->replay).time};
	struct counter *counter = g_hash_table_lookup(exporter->counters, id_key(process->id));

	if (!counter)
		return;
	flush_counter(NULL, counter, exporter);
	nothing.live = MIN(counter->latest.live, 0);
	write_reading(exporter, process, &nothing);
	g_hash_table_remove(exporter->counters, id_key(process->id));
}

/* `scope` is "g" for the whole trace, "p" for a process or "t" for a thread. */
static void begin_instant(struct exporter *exporter, const char *category, const char *name,
			  const char *scope, const struct trace_process *process,
			  const struct change *change)
{
	begin_event(exporter, "i", name, process, change->tid, change->time);
	json_string(&exporter->json, "cat", category);
	json_string(&exporter->json, "s", scope);
	json_begin_object(&exporter->json, "args");
}

static void write_call(struct exporter *exporter, const struct trace_process *process,
		       const struct change *change)
{
	g_autofree char *text = call_text(change);
	g_autofree char *name = g_strndup(text, strcspn(text, "("));
	struct json *json = &exporter->json;

	begin_instant(exporter, "mapping", name, "t", process, change);
	json_string(json, "call", text);
	json_string(json, "site", stack_text(exporter->sites, change->stack));
	json_int(json, "rss_change_bytes", change->call.pages * (int64_t)PAGE_BYTES);
	end_with_arguments(json);
}

static void write_mark(struct exporter *exporter, const struct trace_process *process,
		       const struct change *change)
{
	settle_counters(exporter);
	begin_instant(exporter, "mark", trace_string(exporter->report->trace, change->mark.name),
		      "g", process, change);
	end_with_arguments(&exporter->json);
}

static void write_process_event(struct exporter *exporter, const char *name,
				const struct trace_identity *identity, const struct change *change)
{
	begin_instant(exporter, "process", name, "p", identity->process, change);
	json_string(&exporter->json, "command", identity->command);
	end_with_arguments(&exporter->json);
}

static void write_event(struct exporter *exporter, const struct trace_identity *identity,
			const struct change *change)
{
	switch (change->type) {
	case CHANGE_CALL:
		write_call(exporter, identity->process, change);
		break;
	case CHANGE_MARK:
		write_mark(exporter, identity->process, change);
		break;
	case CHANGE_THREAD:
		write_name(exporter, "thread_name", identity->process, change->tid,
			   trace_string(exporter->report->trace, change->thread.name));
		break;
	case CHANGE_PROCESS_EXEC:
		write_process_event(exporter, "exec", identity, change);
		break;
	case CHANGE_OOM:
		settle_counters(exporter);
		write_process_event(exporter, "oom", identity, change);
		break;
	case CHANGE_PROCESS_EXIT:
		write_process_event(exporter, "exit", identity, change);
		break;
	default:
		break;
	}
}

static void write_change(void *context, const struct change *change)
{
	struct exporter *exporter = context;
	const struct trace_process *process =
		trace_process(exporter->report->trace, change->process);
	const struct space *space = replay_space(exporter->replay, change->space);
	const struct trace_identity *identity = replay_identity(exporter->replay, change->process);

	if (space && space->identity)
		take_reading(exporter, space);
	if (process && change->type == CHANGE_PROCESS_EXIT)
		identity = process->latest;
	if (identity && selection_has(exporter->report->selection, identity))
		write_event(exporter, identity, change);
	else if (!process && change->type == CHANGE_MARK)
		write_mark(exporter, NULL, change);
	if (process && change->type == CHANGE_PROCESS_EXIT)
		close_counter(exporter, process);
}

static void write_process_names(struct exporter *exporter)
{
	const GPtrArray *processes = trace_processes(exporter->report->trace);

	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		if (selection_has_process(exporter->report->selection, process))
			write_name(exporter, "process_name", process, 0, process->latest->comm);
	}
}

static bool write_events(struct exporter *exporter, GError **error)
{
	const struct report *report = exporter->report;
	const struct trace_summary *summary = trace_summary(report->trace);
	struct instant from = report->query->from.kind ? report->result->from : summary->start;
	struct instant to = report->query->to.kind ? report->result->to : summary->last;

	exporter->period = (to.time - from.time) / COUNTER_PERIODS + 1;
	if (!replay_run_to(exporter->replay, from, error))
		return false;
	write_process_names(exporter);
	settle_counters(exporter);
	replay_observe(exporter->replay, (struct observer){exporter, .after = write_change});
	if (!replay_run_to(exporter->replay, to, error))
		return false;
	settle_counters(exporter);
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
	g_autoptr(StackTexts) sites = stack_texts_create(report->trace, render_call_site);
	struct exporter exporter = {.report = report,
				    .replay = replay,
				    .json = {.out = out},
				    .sites = sites,
				    .counters = counters};

	json_begin_object(&exporter.json, NULL);
	json_begin_array(&exporter.json, "traceEvents");
	if (!write_events(&exporter, error))
		return false;
	json_end_array(&exporter.json);
	json_string(&exporter.json, "displayTimeUnit", "ms");
	write_completeness(&exporter.json, trace_summary(report->trace));
	json_end_object(&exporter.json);
	return true;
}
