#include "cli/view.h"

#include "cli/cli.h"

enum { OPTION_FORMAT = 0x100 };

struct parsing {
	const struct view_command *command;
	void *arguments;
	struct input *input;
	enum view_format format;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct parsing *parsing = state->input;
	const char *formats[VIEW_FORMAT_COUNT] = {[VIEW_TEXT] = "text", [VIEW_JSON] = "json"};

	if (key == ARGP_KEY_INIT) {
		state->child_inputs[0] = parsing->input;
		if (parsing->command->parser)
			state->child_inputs[1] = parsing->arguments;
	} else if (key == OPTION_FORMAT) {
		formats[VIEW_CSV] = parsing->command->has_csv ? "csv" : NULL;
		parsing->format = cli_choice("--format", value, formats, VIEW_FORMAT_COUNT);
	} else {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static void parse(struct parsing *parsing, int argc, char **argv)
{
	const struct view_command *command = parsing->command;
	const char *formats =
		command->has_csv ? "text (default), csv or json" : "text (default) or json";
	struct argp_option options[] = {{"format", OPTION_FORMAT, "FORMAT", 0, formats, 0}, {0}};
	struct argp own = {.options = command->options, .parser = command->parser};
	struct argp_child children[] = {
		{.argp = command->takes_select ? &input_select_argp : &input_file_argp},
		{.argp = own.parser ? &own : NULL},
		{0},
	};
	struct argp argp = {options, parse_option, "[FILE]", command->doc, .children = children};

	argp_parse(&argp, argc, argv, 0, NULL, parsing);
}

int view_run(const struct view_command *command, void *arguments, int argc, char **argv)
{
	g_auto(Input) input = {0};
	g_autoptr(GError) error = NULL;
	g_autoptr(Output) output = NULL;
	g_autoptr(Replay) replay = NULL;
	struct parsing parsing = {command, arguments, &input, VIEW_TEXT};

	parse(&parsing, argc, argv);
	output = input_open_output(&input, NULL, NULL, &error);
	if (!output || !input_open(&input, &error))
		return cli_fail(error);
	replay = replay_create(input.trace, input.selection);
	if (!command->show(&(struct view){&input, replay, parsing.format, output_stream(output)},
			   arguments, &error) ||
	    !output_commit(output, &error))
		return cli_fail(error);
	return EXIT_SUCCESS;
}
