#include "report/timeline/timeline.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"

enum { OPTION_EVERY = 0x200, OPTION_FORMAT };
enum timeline_format { FORMAT_TEXT, FORMAT_CSV, FORMAT_JSON };

/* Without --every: few enough for a screen, or enough for a plot. */
enum { TEXT_STEPS = 12, DATA_STEPS = 500 };

struct timeline_arguments {
	struct input *input;
	uint64_t every; /* 0 to choose one */
	enum timeline_format format;
};

static const struct argp_option options[] = {
	{"every", OPTION_EVERY, "DURATION", 0, "The step between rows (default: a round one)", 0},
	{"format", OPTION_FORMAT, "FORMAT", 0, "text (default), csv or json", 0},
	{0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	static const char *const formats[] = {
		[FORMAT_TEXT] = "text", [FORMAT_CSV] = "csv", [FORMAT_JSON] = "json"};
	struct timeline_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = arguments->input;
		break;
	case OPTION_EVERY:
		arguments->every = cli_duration("--every", value);
		if (!arguments->every)
			cli_usage_error("--every: the step must be longer than 0, such as 100ms.");
		break;
	case OPTION_FORMAT:
		arguments->format = cli_choice("--format", value, formats, G_N_ELEMENTS(formats));
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp command = {
	.options = options,
	.parser = parse_option,
	.doc = "Shows RSS by kind, swap, and top's VIRT, DATA, CODE and SHR over time.\v"
	       "Examples:\n"
	       "  rssblame timeline\n"
	       "  rssblame timeline --pid 1234 --every 1s --format csv > rss.csv",
	.children = (const struct argp_child[]){{&input_select_argp, 0, NULL, 0}, {0}},
};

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

static bool show_timeline(const struct timeline_arguments *arguments, GError **error)
{
	const struct input *input = arguments->input;
	g_autoptr(Output) output = output_open(NULL, error);
	g_autoptr(Timeline) timeline =
		sample(input, arguments->every,
		       arguments->format == FORMAT_TEXT ? TEXT_STEPS : DATA_STEPS, error);
	FILE *out = output_stream(output);

	if (!timeline)
		return false;
	input_warn(input);
	if (arguments->format == FORMAT_CSV)
		timeline_write_csv(timeline, out);
	else if (arguments->format == FORMAT_JSON)
		timeline_write_json(timeline, out);
	else if (!write_text(input, timeline, out, error))
		return false;
	return output_commit(output, error);
}

int command_timeline(int argc, char **argv)
{
	g_auto(Input) input = {0};
	g_autoptr(GError) error = NULL;
	struct timeline_arguments arguments = {.input = &input};

	argp_parse(&command, argc, argv, 0, NULL, &arguments);
	if (!input_open(&input, &error) || !show_timeline(&arguments, &error))
		return cli_fail(error);
	return EXIT_SUCCESS;
}
