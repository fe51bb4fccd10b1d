#include "cli/input.h"

#include <string.h>

#include "cli/cli.h"
#include "cli/work_limit.h"
#include "query/caveats.h"
#include "query/stacks/frames.h"
#include "text/units.h"
#include "trace/segments/join.h"

#define TREND_CHECKPOINTS 64
#define OVERVIEW_BYTES (16 << 20)
/* `end` lies before a teardown. */
#define SPAN_MARGIN (5 * NS_PER_SECOND)

enum {
	OPTION_NO_LIMITS = 0x1000,
	OPTION_OWN,
	OPTION_NATIVE,
	OPTION_PID,
	OPTION_COMM,
	OPTION_CGROUP,
	OPTION_SERVICE
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct input *input = state->input;

	if (key == ARGP_KEY_ARG && input->path)
		cli_usage_error("unexpected argument '%s': only one trace can be read.", value);
	if (key == ARGP_KEY_ARG)
		input->path = value;
	else if (key == OPTION_NO_LIMITS)
		input->no_limits = true;
	else if (key == OPTION_OWN)
		cli_own_code(value);
	else if (key == OPTION_NATIVE)
		frames_set_native(true);
	else if (key == OPTION_PID)
		cli_set_once("--pid", &input->spec.pids, value);
	else if (key == OPTION_COMM)
		cli_set_once("--comm", &input->spec.comm, value);
	else if (key == OPTION_CGROUP)
		cli_set_once("--cgroup", &input->spec.cgroup, value);
	else if (key == OPTION_SERVICE)
		cli_set_once("--service", &input->spec.service, value);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

/* SELECT comes first, so that FILE alone is the end of the same list. */
static const struct argp_option options[] = {
	{"pid", OPTION_PID, "PID,...", 0, "Only these processes; PID#2 is a PID's second use", 0},
	{"comm", OPTION_COMM, "NAME", 0, "Only processes of this name", 0},
	{"cgroup", OPTION_CGROUP, "PATH", 0, "Only processes in this cgroup or below it", 0},
	{"service", OPTION_SERVICE, "NAME", 0, "Only this service, as a report names it", 0},
	{"own", OPTION_OWN, "RE", 0, OWN_CODE_HELP, -1},
	{"native", OPTION_NATIVE, NULL, 0, NATIVE_HELP, -1},
	{"no-limits", OPTION_NO_LIMITS, NULL, 0,
	 "Read a trusted trace whatever time and memory it takes", -1},
	{0},
};

const struct argp input_select_argp = {.options = options, .parser = parse_option};
const struct argp input_file_argp = {.options = &options[6], .parser = parse_option};

void cli_own_code(const char *pattern)
{
	static const char *given;
	g_autoptr(GError) error = NULL;

	cli_set_once("--own", &given, pattern);
	if (!*pattern)
		cli_usage_error("--own needs a pattern, such as --own 'myapp|/srv/'.");
	if (!frames_set_own_code(pattern, &error))
		cli_usage_error("%s", error->message);
}

struct time_spec cli_time(const char *option, const char *text)
{
	g_autoptr(GError) error = NULL;
	struct time_spec spec;

	if (!time_parse(text, &spec, &error))
		cli_usage_error("%s: %s", option, error->message);
	return spec;
}

const char *input_file(const struct input *input)
{
	if (!input->path)
		return DEFAULT_TRACE_PATH;
	return strcmp(input->path, "-") ? input->path : "/dev/stdin";
}

static bool select_processes(struct input *input, GError **error)
{
	input->selection = selection_create(input->trace, &input->spec, error);
	input->instants = (struct instants){.trace = input->trace, .selection = input->selection};
	if (input->selection)
		input->replay = replay_create(input->trace, input->selection);
	else
		input_warn(input, NULL); /* the process may be in the part that is missing */
	return input->selection;
}

/* The times within the trace that the command asks about. False if any other may matter too. */
static bool find_span(const struct input *input, const struct trace *trace, struct excerpt *span)
{
	const struct selection_spec *spec = &input->spec;
	bool selects_all = !spec->pids && !spec->comm && !spec->cgroup && !spec->service;
	bool is_instant = input->at && input->at->kind;
	const struct time_spec *from = is_instant ? input->at : input->from;
	const struct time_spec *to = is_instant ? input->at : input->to;

	/* The services are judged by how they went up to an instant. */
	*span = (struct excerpt){.to = INT64_MAX,
				 .checkpoints = is_instant ? TREND_CHECKPOINTS : 1};
	return time_estimate(trace, from, selects_all, &span->from) &&
	       (!to->kind || time_estimate(trace, to, selects_all, &span->to));
}

/* A folder's first checkpoint and its last segment tell where a TIME lies. */
static struct trace *open_trace(const struct input *input, GError **error)
{
	const char *path = input_file(input);
	struct excerpt excerpt = {UINT64_MAX, UINT64_MAX, .checkpoints = 1};
	g_autoptr(Trace) outline = NULL;
	uint64_t origin;

	/* A service has its name from an overview, and the other selections may be of any time. */
	if (input->wants_overview && !input->spec.pids && !input->spec.comm && !input->spec.cgroup)
		return trace_open_excerpt(path,
					  &(struct excerpt){0, UINT64_MAX, TREND_CHECKPOINTS,
							    .most_bytes = OVERVIEW_BYTES},
					  error);
	/* Which use of a PID is the second depends on what is read. */
	if ((!(input->at && input->at->kind) && !(input->from && input->from->kind)) ||
	    (input->spec.pids && strchr(input->spec.pids, '#')))
		return trace_open(path, error);
	outline = trace_open_excerpt(path, &excerpt, error);
	if (!outline || !trace_summary(outline)->is_folder || !trace_gaps(outline)->len)
		return g_steal_pointer(&outline);
	if (!find_span(input, outline, &excerpt))
		return trace_open(path, error);
	origin = trace_summary(outline)->header.wall_time;
	excerpt.from = origin + excerpt.from - MIN(excerpt.from, SPAN_MARGIN);
	excerpt.to = origin + MIN(excerpt.to, INT64_MAX);
	return trace_open_excerpt(path, &excerpt, error);
}

bool input_open(struct input *input, GError **error)
{
	if (!input->no_limits)
		work_limit_start(input_file(input));
	if (!input->trace)
		input->trace = open_trace(input, error);
	return input->trace && select_processes(input, error);
}

static bool has_pid(const struct trace *trace, const char *pid)
{
	g_autoptr(Selection) selection =
		selection_create(trace, &(struct selection_spec){.pids = pid}, NULL);

	return selection;
}

/* Leaves out the PIDs that only the other trace has, unless that would be all. */
static void keep_own_pids(struct input *input, const struct trace *other)
{
	g_auto(GStrv) pids = g_strsplit_set(input->spec.pids, ", \t\r\n", -1);
	GString *kept = g_string_new(NULL);

	for (char **pid = pids; *pid; pid++)
		if (**pid && (has_pid(input->trace, *pid) || !has_pid(other, *pid)))
			g_string_append_printf(kept, "%s%s", kept->len ? "," : "", *pid);
	input->own_pids = g_string_free(kept, !kept->len);
	input->spec.pids = input->own_pids ?: input->spec.pids;
}

bool input_open_pair(struct input *input, struct input *base, GError **error)
{
	g_autofree char *either = g_strconcat(input_file(input), " or ", input_file(base), NULL);

	if (!input->no_limits)
		work_limit_start(either);
	input->trace = trace_open(input_file(input), error);
	base->trace = input->trace ? trace_open(input_file(base), error) : NULL;
	if (!base->trace)
		return false;
	base->spec = input->spec;
	if (input->spec.pids) {
		keep_own_pids(input, base->trace);
		keep_own_pids(base, input->trace);
	}
	return select_processes(input, error) && select_processes(base, error);
}

void input_close(struct input *input)
{
	g_clear_pointer(&input->own_pids, g_free);
	g_clear_pointer(&input->replay, replay_destroy);
	instants_clear(&input->instants);
	g_clear_pointer(&input->selection, selection_destroy);
	g_clear_pointer(&input->trace, trace_close);
}

struct output *input_open_output(const struct input *input, const char *path,
				 const char *const *others, GError **error)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new();

	g_ptr_array_add(files, (void *)input_file(input));
	while (others && *others)
		g_ptr_array_add(files, (void *)*others++);
	g_ptr_array_add(files, NULL);
	return output_open_report(path, (const char *const *)files->pdata, error);
}

void cli_warn(const GPtrArray *caveats)
{
	for (guint i = 0; i < caveats->len; i++)
		cli_message("warning: %s", (const char *)caveats->pdata[i]);
}

void input_warn(const struct input *input, const struct result *result)
{
	g_autoptr(GPtrArray) caveats = caveats_of(input->trace, result);

	cli_warn(caveats);
}
