#include "report/info.h"

#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/view.h"

static bool show_info(const struct view *view, GError **error)
{
	struct input *input = view->input;

	if (!instants_find(&input->instants, error))
		return false;
	if (!isatty(STDOUT_FILENO))
		input_warn(input, NULL);
	(view->format == VIEW_JSON ? info_write_json : info_write_text)(&input->instants,
									view->out);
	return true;
}

static const struct view_command command = {
	.doc = "Lists the processes and marks of a trace (default " DEFAULT_TRACE_PATH
	       "), and says how complete it is.\v"
	       "Examples:\n"
	       "  rssblame info\n"
	       "  rssblame info app.rssb --format json | jq .lost_events",
	.show = show_info,
};

int command_info(int argc, char **argv)
{
	return view_run(&command, NULL, argc, argv);
}
