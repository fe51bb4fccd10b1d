#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/view.h"
#include "report/timeline/writers.h"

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
	*every = cli_duration("--every", value);
	if (!*every)
		cli_usage_error("--every: the step must be longer than 0, such as 100ms.");
	return 0;
}

/* An `every` of 0 chooses a round step. */
static struct timeline *sample(const struct input *input, uint64_t every, unsigned default_steps,
			       GError **error)
{
	if (!every)
		every = timeline_round_step(input->trace, input->selection, default_steps);
	return timeline_create(input->trace, input->selection, every, error);
}

static bool write_text(const struct input *input, const struct timeline *table, FILE *out,
		       GError **error)
{
	g_autoptr(Timeline) chart = sample(input, 0, TIMELINE_CHART_STEPS, error);

	if (!chart)
		return false;
	timeline_write_chart(chart, out);
	fputc('\n', out);
	timeline_write_table(table, out);
	return true;
}

static bool show_timeline(const struct view *view, const void *parsed, GError **error)
{
	const uint64_t *every = parsed;
	const struct input *input = view->input;
	g_autoptr(Timeline) timeline =
		sample(input, *every, view->format == VIEW_TEXT ? TEXT_STEPS : DATA_STEPS, error);

	if (!timeline)
		return false;
	input_warn(input);
	if (view->format == VIEW_CSV)
		timeline_write_csv(timeline, view->out);
	else if (view->format == VIEW_JSON)
		timeline_write_json(timeline, view->out);
	else
		return write_text(input, timeline, view->out, error);
	return true;
}

static const struct view_command command = {
	.options = options,
	.parser = parse_option,
	.doc = "Shows RSS by kind, swap, and top's VIRT, DATA, CODE and SHR over time.\v"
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
