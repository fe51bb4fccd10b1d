#include "report/info/info.h"

#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"

enum { OPTION_FORMAT = 0x100 };

struct request {
	struct input *input;
	bool is_json;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct request *request = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = request->input;
	else if (key == OPTION_FORMAT)
		request->is_json = cli_format_is_json(value);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp_option options[] = {
	{"format", OPTION_FORMAT, "F", 0, "text (default) or json", 0},
	{0},
};

static const struct argp info_argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "[FILE]",
	.doc = "Lists the processes and marks of a trace (default " DEFAULT_TRACE_PATH
	       "), and says how complete it is.\v"
	       "Examples:\n"
	       "  rssblame info\n"
	       "  rssblame info app.rssb --format json | jq .lost_events",
	.children = (const struct argp_child[]){{.argp = &input_file_argp}, {0}},
};

int command_info(int argc, char **argv)
{
	g_auto(Input) input = {0};
	g_autoptr(GError) error = NULL;
	g_autoptr(Output) output = output_open(NULL, NULL);
	struct request request = {.input = &input};

	argp_parse(&info_argp, argc, argv, 0, NULL, &request);
	if (!input_open(&input, &error) ||
	    !(request.is_json ? info_write_json : info_write_text)(input.trace, input.selection,
								   stdout, &error) ||
	    !output_commit(output, &error))
		return cli_fail(error);
	if (!isatty(STDOUT_FILENO))
		input_warn(&input);
	return EXIT_SUCCESS;
}
