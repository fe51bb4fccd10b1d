/* The trace reader, the replay, and every command that reads a trace. */
#include "fuzz.h"
#include "query/compare/comparison.h"
#include "query/defaults.h"
#include "report/formats/format.h"
#include "report/history/writers.h"
#include "report/info.h"
#include "report/maps/writers.h"
#include "report/timeline/writers.h"
#include "trace_builder.h"
#include "trace_input.h"

struct run {
	const struct plan *plan;
	struct trace *trace;
	const struct selection *selection;
	struct instants *instants;
	const struct selection_spec *spec;
	FILE *out;
};

static bool is_on(const struct run *run, unsigned bit)
{
	return run->plan->switches & 1U << bit;
}

static struct time_spec instant_of(unsigned choice)
{
	static const char *const times[] = {NULL,   NULL,  "start",   "end",
					    "peak", "oom", "@loaded", "9ms"};
	const char *text = times[choice % G_N_ELEMENTS(times)];
	struct time_spec spec = {0};

	g_assert_true(!text || time_parse(text, &spec, NULL));
	return spec;
}

/* Unless a kind's count is below 0, which no kernel gives, the rows add up to the size. */
static void check_sum(const struct result *result)
{
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		g_assert_true(result->total_by_kind[kind] >=
			      totals_of_kind(&result->totals_to, kind, result->measure));
	for (guint i = 0; i < result->rows->len; i++)
		g_assert_true(g_array_index(result->rows, struct row, i).bytes > 0);
}

/* The other side is what the whole run faulted in, which has stacks that the report lacks. */
static void run_comparison(const struct run *run, const struct report_format *format,
			   const struct report *report, void *observed)
{
	g_autoptr(Replay) replay = replay_create(run->trace, run->selection);
	struct query query = {.metric = METRIC_FAULTED,
			      .by = report->query->by == BY_HOLDER ? BY_TOUCH : report->query->by};
	struct report base = *report;
	g_autoptr(Comparison) comparison = NULL;

	base.query = &query;
	base.result = query_observe(replay, run->instants, &query, NULL);
	if (!base.result || !replay_run(replay, NULL))
		return;
	comparison = comparison_create(&base, report, format->is_for_people);
	format->write_comparison(&comparison->difference, observed, run->out, NULL);
}

static void run_report(const struct run *run, const struct report_format *format)
{
	const struct plan *plan = run->plan;
	struct filter_spec filters = {.ignore = is_on(run, 0) ? "load|\\[x" : NULL};
	g_autoptr(StackFilter) filter = filters.ignore ? stack_filter_create(&filters, NULL) : NULL;
	struct query query = {.metric = plan->metric % METRIC_COUNT,
			      .by = plan->by % BY_COUNT,
			      .measure = plan->metric / METRIC_COUNT % MEASURE_COUNT,
			      .kinds = is_on(run, 1),
			      .filter = filter,
			      .per_process = format->per_process};
	g_autoptr(Replay) replay = replay_create(run->trace, run->selection);
	struct report report = {run->trace,
				run->selection,
				run->instants,
				run->spec,
				&filters,
				&query,
				.top = is_on(run, 2),
				.diff = is_on(run, 3) && query.metric == METRIC_GROWTH};
	struct heap_trend trend;
	void *observed = NULL;

	if (query.metric && !metrics[query.metric].is_window) {
		query.at = instant_of(plan->instants);
	} else {
		query.from = instant_of(plan->instants / 16);
		query.to = instant_of(plan->instants);
	}
	report.leads_with_services = format->is_for_people && is_on(run, 4);
	query.per_service = report.leads_with_services && grouping_shows_stacks(query.by);
	report.result = query_observe(replay, run->instants, &query, NULL);
	if (!report.result || !report_observe_services(&report, replay, NULL))
		return;
	report.division = division_observe(replay, report.result->to, query.measure);
	if (trace_summary(run->trace)->has_sampler &&
	    query_find_trend(&query, run->instants, &trend, NULL))
		report.trend = &trend;
	if ((format->observe && !(observed = format->observe(&report, replay, NULL))) ||
	    !replay_run(replay, NULL))
		return;
	timeline_write_services(run->trace, report.services, run->out);
	if (report.result->metric == METRIC_RESIDENT && !filter && !query.kinds)
		check_sum(report.result);
	format->write(&report, observed, run->out, NULL);
	if (format->write_comparison && !report.leads_with_services)
		run_comparison(run, format, &report, observed);
}

static void run_info(const struct run *run)
{
	if (instants_find(run->instants, NULL))
		(is_on(run, 0) ? info_write_json : info_write_text)(run->instants, run->out);
}

static void run_history(const struct run *run)
{
	struct history_query query = {.to = trace_summary(run->trace)->last,
				      .watches_address = is_on(run, 1),
				      .address = run->plan->page * PAGE_BYTES};

	(is_on(run, 0) ? history_write_json : history_write_text)(
		run->trace, run->selection, &query, is_on(run, 2), run->out, NULL);
}

static void run_maps(const struct run *run)
{
	struct time_spec spec = instant_of(run->plan->instants);
	g_autoptr(Replay) replay = replay_create(run->trace, run->selection);
	const struct maps *maps = NULL;
	struct instant at;

	if (time_resolve(run->instants, &spec, TIME_END, &at, NULL))
		maps = maps_at(replay, run->selection, at, is_on(run, 1), NULL);
	if (maps && is_on(run, 0))
		maps_write_json(maps, run->out);
	else if (maps)
		maps_write_text(maps, run->plan->by % (MAPS_DEVICE + 1), is_on(run, 2), run->out);
}

static void run_timeline(const struct run *run)
{
	g_autoptr(Replay) replay = replay_create(run->trace, run->selection);
	const struct cgroups *cgroups = cgroups_observe(replay, run->selection, NULL);
	const struct timeline *timeline =
		timeline_observe(replay, run->selection, 0, TIMELINE_CHART_STEPS, NULL);

	if (!timeline || !replay_run(replay, NULL))
		return;
	if (is_on(run, 1))
		(is_on(run, 0) ? timeline_write_json : timeline_write_csv)(timeline, cgroups,
									   run->out);
	else
		(is_on(run, 0) ? timeline_write_table : timeline_write_chart)(timeline, run->out);
}

static void run_command(const struct run *run)
{
	static void (*const views[])(const struct run *) = {run_info, run_history, run_maps,
							    run_timeline};
	size_t formats = report_format_count;
	size_t choice = run->plan->command % (formats + G_N_ELEMENTS(views));

	if (choice < formats)
		run_report(run, &report_formats[choice]);
	else
		views[choice - formats](run);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return trace_input_mutate(data, size, max_size, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct selection_spec specs[] = {
		{0}, {0}, {0}, {.comm = "app"}, {.pids = "102"}, {.cgroup = "/jobs"}};
	static FILE *out;
	const struct plan *plan = (const struct plan *)data;
	g_autoptr(GByteArray) file = size >= sizeof(*plan) ? trace_input_pack(data, size) : NULL;
	g_autoptr(Trace) trace = file ? trace_from_bytes(file->data, file->len, NULL) : NULL;
	const struct selection_spec *spec =
		trace ? &specs[plan->selection % G_N_ELEMENTS(specs)] : NULL;
	g_autoptr(Selection) selection = trace ? selection_create(trace, spec, NULL) : NULL;
	g_auto(Instants) instants = {.trace = trace, .selection = selection};

	if (!out)
		out = fopen("/dev/null", "we");
	if (selection)
		run_command(&(struct run){plan, trace, selection, &instants, spec, out});
	return 0;
}
