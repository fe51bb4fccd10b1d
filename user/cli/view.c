#include "cli/view.h"

#include "cli/cli.h"

enum { OPTION_FORMAT = 0x100 };

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct view *view = state->input;
	const char *formats[VIEW_FORMAT_COUNT] = {[VIEW_TEXT] = "text", [VIEW_JSON] = "json"};

	if (key == ARGP_KEY_INIT) {
		state->child_inputs[0] = view->input;
		if (view->command->parser)
			state->child_inputs[1] = view->arguments;
	} else if (key == OPTION_FORMAT) {
		formats[VIEW_CSV] = view->command->has_csv ? "csv" : NULL;
		view->format = cli_choice("--format", value, formats, VIEW_FORMAT_COUNT);
	} else {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static void parse(struct view *view, int argc, char **argv)
{
	const struct view_command *command = view->command;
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

	argp_parse(&argp, argc, argv, 0, NULL, view);
}

int view_run(const struct view_command *command, void *arguments, int argc, char **argv)
{
	g_auto(Input) input = {0};
	g_autoptr(GError) error = NULL;
	g_autoptr(Output) output = NULL;
	struct view view = {command, arguments, .input = &input};

	parse(&view, argc, argv);
	if (command->narrow)
		command->narrow(&input, arguments);
	output = input_open_output(&input, NULL, NULL, &error);
	if (!output || !input_open(&input, &error))
		return cli_fail(error);
	view.out = output_stream(output);
	if (!command->show(&view, &error) || !output_commit(output, &error))
		return cli_fail(error);
	return EXIT_SUCCESS;
}
