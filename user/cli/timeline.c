#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/view.h"
#include "query/services/window.h"
#include "report/timeline/writers.h"
#include "text/units.h"

enum { OPTION_EVERY = 0x200 };

/* Without --every: few enough for a screen, or enough for a plot. */
enum { TEXT_STEPS = 12, DATA_STEPS = 500 };

static const struct argp_option options[] = {
	{"every", OPTION_EVERY, "DURATION", 0, "The step between rows (default: a round one)", 0},
	{0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	uint64_t *every = state->input;

	if (key != OPTION_EVERY)
		return ARGP_ERR_UNKNOWN;
	*every = cli_amount("--every", value, duration_parse);
	if (!*every)
		cli_usage_error("--every: the step must be longer than 0, such as 100ms.");
	return 0;
}

/* `*trends` stays NULL for one program. */
static bool observe_services(struct input *input, const GArray **trends, GError **error)
{
	static const struct query everything;
	struct instant from, to;
	bool has_several;

	if (!has_several_services(&input->instants, &has_several, error) ||
	    !time_resolve_window(&input->instants, &everything.from, &everything.to, TIME_END,
				 &from, &to, error))
		return false;
	if (has_several)
		*trends = service_trends_observe(input->replay, &everything, from, to, to);
	return true;
}

static bool show_text(const struct view *view, uint64_t every, GError **error)
{
	struct input *input = view->input;
	struct timeline *rows, *chart;
	const struct timeline_peak *peak;
	const GArray *trends = NULL;

	if (!instants_choose_measure(&input->instants, error))
		return false;
	rows = timeline_observe(input->replay, input->selection, every, TEXT_STEPS, error);
	if (!rows || !observe_services(input, &trends, error))
		return false;
	chart = timeline_observe(input->replay, input->selection, 0, TIMELINE_CHART_STEPS, NULL);
	rows->measure = chart->measure = input->instants.measure;
	if (input->instants.measure & MEASURE_ONCE)
		ledger_track_sharing(replay_ledger(input->replay));
	peak = input->instants.measure ? timeline_peak_observe(input->replay, &input->instants)
				       : NULL;
	if (!replay_run(input->replay, error))
		return false;
	input_warn(input, NULL);
	if (peak)
		timeline_write_peak(chart, peak, view->out);
	if (trends)
		timeline_write_services(input->trace, trends, view->out);
	timeline_write_chart(chart, view->out);
	fputc('\n', view->out);
	timeline_write_table(rows, view->out);
	return true;
}

static bool show_timeline(const struct view *view, GError **error)
{
	struct input *input = view->input;
	const uint64_t *every = view->arguments;
	const struct cgroups *cgroups;
	const struct timeline *rows;

	if (view->format == VIEW_TEXT)
		return show_text(view, *every, error);
	/* Its peaks are of RSS, but each sample has the other measures too. */
	if (view->format == VIEW_JSON)
		ledger_track_sharing(replay_ledger(input->replay));
	cgroups = cgroups_observe(input->replay, input->selection, input->spec.cgroup);
	rows = timeline_observe(input->replay, input->selection, *every, DATA_STEPS, error);
	if (!rows || !replay_run(input->replay, error))
		return false;
	input_warn(input, NULL);
	(view->format == VIEW_CSV ? timeline_write_csv : timeline_write_json)(rows, cgroups,
									      view->out);
	return true;
}

static const struct view_command command = {
	.options = options,
	.parser = parse_option,
	.doc = "Shows real memory, RSS by kind, swap, and top's VIRT, DATA, CODE and SHR over "
	       "time, and a line for each service.\v"
	       "Examples:\n"
	       "  rssblame timeline\n"
	       "  rssblame timeline --pid 1234 --every 1s --format csv > rss.csv",
	.takes_select = true,
	.has_csv = true,
	.show = show_timeline,
};

int command_timeline(int argc, char **argv)
{
	return view_run(&command, &(uint64_t){0}, argc, argv);
}
