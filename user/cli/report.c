#include "cli/report.h"

#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "query/defaults.h"
#include "query/gate/gate.h"
#include "query/services/window.h"
#include "report/formats/format.h"
#include "text/units.h"

/* Start with all zeros. */
typedef struct request {
	struct input input;
	struct query query;
	struct filter_spec filters;
	GPtrArray *suppressions; /* paths; NULL for none */
	const struct report_format *format;
	const char *output_path;
	unsigned top;
	bool diff, has_budget, has_grouping;
	uint64_t budget;
	struct heap_trend trend;
} Request;

/* One report in one format. */
struct answer {
	const struct report_format *format;
	struct query query;
	struct report report;
	void *observed;
};

static void request_clear(struct request *request)
{
	input_close(&request->input);
	stack_filter_destroy(request->query.filter);
	g_clear_pointer(&request->suppressions, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

enum {
	OPTION_AT = 0x100,
	OPTION_FROM,
	OPTION_TO,
	OPTION_METRIC,
	OPTION_BY,
	OPTION_KIND,
	OPTION_FOCUS,
	OPTION_IGNORE,
	OPTION_SUPPRESS,
	OPTION_FORMAT,
	OPTION_TOP,
	OPTION_DIFF,
	OPTION_FAIL_OVER,
};

static const struct argp_option options[] = {
	{NULL, 0, NULL, 0, "What to measure:", 1},
	{"at", OPTION_AT, "TIME", 0, "The instant, for resident, virtual and live (default peak)",
	 0},
	{"from", OPTION_FROM, "TIME", 0, "The window's start (default start)", 0},
	{"to", OPTION_TO, "TIME", 0,
	 "The window's end (default end; exit for faulted, released and copied)", 0},
	{"metric", OPTION_METRIC, "M", 0,
	 "resident, footprint, proportional, real, growth, retained, faulted, released, copied, "
	 "virtual or live",
	 0},
	{"by", OPTION_BY, "B", 0,
	 "holder (default for people), touch (for scripts), map, region, thread, process or "
	 "service",
	 0},
	{NULL, 0, NULL, 0, "What to leave out:", 2},
	{"kind", OPTION_KIND, "K,...", 0, "Only these kinds: anon, file, shmem", 0},
	{"focus", OPTION_FOCUS, "RE", 0, "Only stacks with a frame whose name matches", 0},
	{"ignore", OPTION_IGNORE, "RE", 0, "No stacks with a frame whose name matches", 0},
	{"suppress", OPTION_SUPPRESS, "FILE", 0,
	 "No stacks that match Valgrind's suppressions in FILE; may be repeated", 0},
	{NULL, 0, NULL, 0, "Output:", 3},
	{"format", OPTION_FORMAT, "F", 0,
	 "text, folded, svg, html, pprof, json or perfetto (default: by OUT's ending, or text)", 0},
	{"output", 'o', "OUT", 0, "Write to this file", 0},
	{"top", OPTION_TOP, "N", 0, "List the N largest entries (default 10 in text, else all)", 0},
	{"diff", OPTION_DIFF, NULL, 0, "Give growth as bytes before and after; folded by default",
	 0},
	{"fail-over", OPTION_FAIL_OVER, "SIZE", 0,
	 "Exit with 3 if the total is above SIZE, and with 1 if that cannot be known", 0},
	{0},
};

static unsigned parse_kinds(const char *text)
{
	g_auto(GStrv) names = g_strsplit(*text ? text : " ", ",", -1);
	unsigned kinds = 0;

	for (char **name = names; *name; name++)
		kinds |= 1U << cli_choice("--kind", g_strstrip(*name), kind_names, KIND_COUNT);
	return kinds;
}

/* `resident` has a name for each measure. */
static void parse_metric(const char *text, struct query *query)
{
	const char *names[MEASURE_COUNT + METRIC_LIVE - METRIC_RESIDENT];
	unsigned chosen;

	for (unsigned i = 0; i < G_N_ELEMENTS(names); i++)
		names[i] = i < MEASURE_COUNT ? measures[i].metric
					     : metrics[METRIC_GROWTH + i - MEASURE_COUNT].name;
	chosen = cli_choice("--metric", text, names, G_N_ELEMENTS(names));
	query->measure = chosen < MEASURE_COUNT ? chosen : MEASURE_RSS;
	query->metric =
		chosen < MEASURE_COUNT ? METRIC_RESIDENT : METRIC_GROWTH + chosen - MEASURE_COUNT;
}

static bool parse_query_option(int key, char *value, struct query *query)
{
	if (key == OPTION_AT)
		query->at = cli_time("--at", value);
	else if (key == OPTION_FROM)
		query->from = cli_time("--from", value);
	else if (key == OPTION_TO)
		query->to = cli_time("--to", value);
	else if (key == OPTION_METRIC)
		parse_metric(value, query);
	else if (key == OPTION_BY)
		query->by = cli_choice("--by", value, groupings, BY_COUNT);
	else if (key == OPTION_KIND)
		query->kinds |= parse_kinds(value);
	else
		return false;
	return true;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct request *request = state->input;

	request->has_grouping |= key == OPTION_BY;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->input;
		break;
	case OPTION_FOCUS:
		cli_set_once("--focus", &request->filters.focus, value);
		break;
	case OPTION_IGNORE:
		cli_set_once("--ignore", &request->filters.ignore, value);
		break;
	case OPTION_SUPPRESS:
		if (!request->suppressions)
			request->suppressions = g_ptr_array_new();
		g_ptr_array_add(request->suppressions, value);
		break;
	case OPTION_FORMAT:
		request->format = &report_formats[cli_choice("--format", value, report_formats,
							     report_format_count)];
		break;
	case 'o':
		request->output_path = strcmp(value, "-") ? value : NULL;
		break;
	case OPTION_TOP:
		request->top = cli_number("--top", value, 1, G_MAXINT);
		break;
	case OPTION_DIFF:
		request->diff = true;
		break;
	case OPTION_FAIL_OVER:
		request->budget = cli_amount("--fail-over", value, size_parse);
		request->has_budget = true;
		break;
	default:
		return parse_query_option(key, value, &request->query) ? 0 : ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp report_argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "[FILE]",
	.doc = "Shows which call stacks hold, gained or released memory in a trace "
	       "(default " DEFAULT_TRACE_PATH ").\v"
	       "TIME is an offset (12, 1.5s, 200ms, 2m), @MARK, @MARK#2, start, end, exit, peak or "
	       "oom. `end` is before the closing teardown, and `exit` the last instant of the last "
	       "process.\n"
	       "\n"
	       "Examples:\n"
	       "  rssblame report --at end --kind anon\n"
	       "  rssblame report --metric retained --from @warm --to @done\n"
	       "  rssblame report --by map -o mapped.svg\n"
	       "  rssblame report --suppress known.supp --fail-over 200M",
	.children =
		(const struct argp_child[]){{&input_select_argp, 0, "Which processes:", 4}, {0}},
};

/* Settles what the options left open, and refuses those that contradict each other. */
static void complete_request(struct request *request)
{
	const char *path = request->output_path;
	struct query *query = &request->query;

	if (request->diff && (query->at.kind || (query->metric && query->metric != METRIC_GROWTH)))
		cli_usage_error("--diff compares --from with --to, so it goes with `growth` only.");
	if (request->diff)
		query->metric = METRIC_GROWTH;
	if (!request->format && path)
		request->format = report_format_for_path(path);
	if (!request->format)
		request->format = report_format_named(request->diff ? "folded" : "text");
	if (request->format->binary && !path && isatty(STDOUT_FILENO))
		cli_usage_error("%s is not for a terminal. Add -o FILE.", request->format->name);
}

static bool create_filter(struct request *request, GError **error)
{
	struct filter_spec *spec = &request->filters;

	if (request->suppressions) {
		g_ptr_array_add(request->suppressions, NULL);
		spec->suppressions = (const char *const *)request->suppressions->pdata;
	}
	if (!spec->focus && !spec->ignore && !spec->suppressions)
		return true;
	request->query.filter = stack_filter_create(spec, error);
	return request->query.filter;
}

static bool fail_to_observe(const struct input *input)
{
	input_warn(input, NULL); /* a mark may be in the part that is missing */
	return false;
}

/* Joins the request's replay. An `earlier` answer to the same query lends its result. */
static bool observe(struct request *request, struct answer *answer, const struct answer *earlier,
		    GError **error)
{
	const struct report_format *format = answer->format;
	struct input *input = &request->input;
	bool has_trend = format->describes_heap && trace_summary(input->trace)->has_sampler;
	const struct result *result;
	bool has_services = false;

	answer->query = request->query;
	instants_set_measure(&input->instants, answer->query.measure);
	if (format->is_for_people && !query_prefer_measure(&answer->query, &input->instants, error))
		return false;
	if (format->is_for_people && !has_several_services(&input->instants, &has_services, error))
		return false;
	if (has_trend && !earlier &&
	    !query_find_trend(&answer->query, &input->instants, &request->trend, error))
		return fail_to_observe(input);
	if (format->is_for_people && !request->has_grouping)
		query_prefer_holder(&answer->query, input->trace);
	/* What a budget is for must not depend on how the run went. */
	if (format->is_for_people && !request->has_budget)
		query_prefer_instant(&answer->query, &input->instants,
				     has_trend ? &request->trend : NULL);
	answer->query.per_process = format->per_process;
	answer->query.per_service = has_services && grouping_shows_stacks(answer->query.by);
	if (earlier && earlier->query.at.kind == answer->query.at.kind &&
	    earlier->query.by == answer->query.by &&
	    earlier->query.measure == answer->query.measure &&
	    earlier->query.per_process == format->per_process)
		result = earlier->report.result;
	else
		result = query_observe(input->replay, &input->instants, &answer->query, error);
	if (!result)
		return fail_to_observe(input);
	answer->report = (struct report){input->trace,
					 input->selection,
					 &input->instants,
					 &input->spec,
					 &request->filters,
					 &answer->query,
					 result,
					 request->top,
					 request->diff,
					 .trend = has_trend ? &request->trend : NULL,
					 .leads_with_services = has_services};
	if (earlier && earlier->report.result == result) {
		answer->report.division = earlier->report.division;
		answer->report.services = earlier->report.services;
		answer->report.services_from = earlier->report.services_from;
		answer->report.services_to = earlier->report.services_to;
	} else if (format->describes_heap) {
		answer->report.division =
			result->division
				?: division_observe_by(input->replay, result->to, result->measure);
		if (!report_observe_services(&answer->report, input->replay, error))
			return false;
	}
	return !format->observe ||
	       (answer->observed = format->observe(&answer->report, input->replay, error));
}

/* A budget goes by holder, whatever the output shows, so that its filters meet the leaker. */
static bool observe_judged(struct request *request, const struct answer *shown,
			   struct answer *judged, GError **error)
{
	struct input *input = &request->input;

	*judged = *shown;
	if (request->has_budget && !request->has_grouping && trace_summary(input->trace)->samples)
		query_prefer_holder(&judged->query, input->trace);
	if (judged->query.by == shown->query.by)
		return true;
	judged->report.query = &judged->query;
	judged->report.result =
		query_observe(input->replay, &input->instants, &judged->query, error);
	return judged->report.result;
}

static bool write_answer(const struct answer *answer, FILE *out, GError **error)
{
	return answer->format->write(&answer->report, answer->observed, out, error);
}

/* Says on stderr what nobody would see in the output. */
static void remark(const struct request *request, const struct result *result)
{
	bool is_on_screen = !request->output_path && isatty(STDOUT_FILENO);
	g_autofree char *suppressed = report_suppressions(result);

	if (!request->format->states_caveats || !is_on_screen)
		input_warn(&request->input, result);
	if (!request->format->states_caveats && request->suppressions)
		cli_message("suppressions %s", suppressed);
}

static int check_budget(const struct request *request, const struct report *report)
{
	g_autoptr(GError) why = NULL;
	enum gate_verdict verdict = request->has_budget
					    ? gate_judge(report, (int64_t)request->budget, &why)
					    : GATE_PASSED;

	if (why)
		cli_message("%s", why->message);
	if (verdict == GATE_PASSED)
		return EXIT_SUCCESS;
	return verdict == GATE_OVER ? EXIT_OVER_BUDGET : EXIT_FAILURE;
}

int command_report(int argc, char **argv)
{
	g_auto(Request) request = {0};
	g_autoptr(GError) error = NULL;
	g_autoptr(Output) output = NULL;
	struct answer answer, judged;

	argp_parse(&report_argp, argc, argv, 0, NULL, &request);
	complete_request(&request);
	answer = (struct answer){.format = request.format};
	if (query_check(&request.query, &error) && create_filter(&request, &error))
		output = input_open_output(&request.input, request.output_path,
					   request.filters.suppressions, &error);
	if (!output || !input_open(&request.input, &error) ||
	    !observe(&request, &answer, NULL, &error) ||
	    !observe_judged(&request, &answer, &judged, &error) ||
	    !replay_run(request.input.replay, &error) ||
	    !write_answer(&answer, output_stream(output), &error) || !output_commit(output, &error))
		return cli_fail(error);
	remark(&request, answer.report.result);
	return check_budget(&request, &judged.report);
}

bool report_defaults(const char *trace_path, const char *path, GError **error)
{
	g_auto(Request) request = {.input.path = trace_path};
	struct answer text = {.format = report_format_named("text")};
	struct answer file = {.format = report_format_for_path(path)};
	g_autoptr(Output) output = NULL;

	if (!input_open(&request.input, error) || !observe(&request, &text, NULL, error) ||
	    !observe(&request, &file, &text, error) || !replay_run(request.input.replay, error))
		return false;
	text.report.has_page = file.format == report_format_named("html");
	if (!write_answer(&text, stderr, error))
		return false;
	output = input_open_output(&request.input, path, NULL, error);
	return output && write_answer(&file, output_stream(output), error) &&
	       output_commit(output, error);
}
