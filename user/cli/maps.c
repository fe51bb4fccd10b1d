#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/view.h"
#include "report/maps/writers.h"
#include "text/error.h"
#include "text/units.h"

enum { OPTION_AT = 0x200, OPTION_OWNERS, OPTION_SORT };

struct maps_arguments {
	struct time_spec at;
	enum maps_layout layout;
	enum maps_order order;
	bool quiet, owners;
};

static const struct argp_option options[] = {
	{"at", OPTION_AT, "TIME", 0, "The instant to show (default: end)", 0},
	{"extended", 'x', NULL, 0, "Add RSS and Dirty, as pmap -x does", 0},
	{"device", 'd', NULL, 0, "Add offsets, devices and totals, as pmap -d does", 0},
	{"quiet", 'q', NULL, 0, "Leave out the headings and totals", 0},
	{"owners", OPTION_OWNERS, NULL, 0, "Add who mapped each region, when, and who filled it",
	 0},
	{"sort", OPTION_SORT, "KEY", 0, "address (default), or largest first by size, rss or dirty",
	 0},
	{0},
};

static const char *const order_names[MAPS_ORDER_COUNT] = {
	[MAPS_BY_ADDRESS] = "address",
	[MAPS_BY_SIZE] = "size",
	[MAPS_BY_RSS] = "rss",
	[MAPS_BY_DIRTY] = "dirty",
};

static void choose_layout(struct maps_arguments *arguments, enum maps_layout layout)
{
	if (arguments->layout != MAPS_PLAIN && arguments->layout != layout)
		cli_usage_error("-x and -d are two layouts. Choose one.");
	arguments->layout = layout;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct maps_arguments *arguments = state->input;

	switch (key) {
	case OPTION_AT:
		arguments->at = cli_time("--at", value);
		break;
	case 'x':
	case 'd':
		choose_layout(arguments, key == 'x' ? MAPS_EXTENDED : MAPS_DEVICE);
		break;
	case 'q':
		arguments->quiet = true;
		break;
	case OPTION_OWNERS:
		arguments->owners = true;
		break;
	case OPTION_SORT:
		arguments->order = cli_choice("--sort", value, order_names, MAPS_ORDER_COUNT);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

/* The rows are true as they stand, but they may not be all that was asked for. */
static void warn_of_gaps(const struct input *input, const struct maps *maps)
{
	g_autoptr(GHashTable) shown = g_hash_table_new(NULL, NULL);
	const GPtrArray *processes = trace_processes(input->trace);

	for (guint i = 0; i < maps->processes->len; i++) {
		const struct process_maps *it =
			&g_array_index(maps->processes, struct process_maps, i);

		g_hash_table_add(shown, (void *)it->identity->process);
		if (it->totals.unplaced)
			cli_message("warning: the RSS of %s differs from its rows by %s, whose "
				    "addresses were not known yet at this instant.",
				    it->identity->process->pid_text,
				    signed_size_text(it->totals.unplaced).text);
	}
	for (guint i = 0; input->spec.pids && i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		if (selection_has_process(input->selection, process) &&
		    !g_hash_table_contains(shown, process))
			cli_message("warning: %s is left out: it was not alive at this instant.",
				    process->pid_text);
	}
}

static bool show_maps(const struct view *view, GError **error)
{
	const struct maps_arguments *arguments = view->arguments;
	struct input *input = view->input;
	const struct maps *maps;
	struct instant at;

	if (!time_resolve(&input->instants, &arguments->at, TIME_END, &at, error))
		return false;
	maps = maps_at(input->replay, input->selection, at, arguments->owners, error);
	if (!maps)
		return false;
	if (!maps->processes->len)
		return report_fail(
			error,
			"no selected process was alive at %s. `rssblame info` lists when each "
			"one lived.",
			time_text(input->trace, at.time).text);
	maps_sort(maps, arguments->order);
	input_warn(input, NULL);
	warn_of_gaps(input, maps);
	if (view->format == VIEW_JSON)
		maps_write_json(maps, view->out);
	else
		maps_write_text(maps, arguments->layout, arguments->quiet, view->out);
	return true;
}

static void narrow(struct input *input, void *arguments)
{
	input->at = &((struct maps_arguments *)arguments)->at;
}

static const struct view_command command = {
	.options = options,
	.parser = parse_option,
	.doc = "Prints the address space of each selected process at one instant, as pmap would "
	       "have.\v"
	       "Examples:\n"
	       "  rssblame maps -x --at peak\n"
	       "  rssblame maps --pid 1234 --at 30s -d | tail -1\n"
	       "  rssblame maps -x --owners --sort rss --at @loaded",
	.takes_select = true,
	.narrow = narrow,
	.show = show_maps,
};

int command_maps(int argc, char **argv)
{
	return view_run(&command, &(struct maps_arguments){0}, argc, argv);
}
