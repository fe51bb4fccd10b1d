#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/view.h"
#include "report/history/writers.h"
#include "text/units.h"

enum {
	OPTION_FROM = 0x200,
	OPTION_TO,
	OPTION_ADDRESS,
	OPTION_MIN_SIZE,
	OPTION_CALL,
	OPTION_STACKS
};

struct history_arguments {
	struct time_spec from, to;
	struct history_query query;
	bool stacks;
};

static const struct argp_option options[] = {
	{"from", OPTION_FROM, "TIME", 0, "Begin here (default: start)", 0},
	{"to", OPTION_TO, "TIME", 0, "Stop here (default: the end of the trace)", 0},
	{"addr", OPTION_ADDRESS, "ADDR", 0, "Only what happened to this hexadecimal address", 0},
	{"min-size", OPTION_MIN_SIZE, "SIZE", 0,
	 "Only events whose range or change in RSS is this large", 0},
	{"call", OPTION_CALL, "NAME,...", 0,
	 "Only these calls (mmap, brk) or types of event (fault, exec)", 0},
	{"stacks", OPTION_STACKS, NULL, 0, "Show whole stacks, not only call sites", 0},
	{0},
};

/* Hexadecimal with or without "0x": debuggers print one form and pmap the other. */
static uint64_t parse_address(const char *text)
{
	g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));
	guint64 address;

	if (!g_ascii_string_to_unsigned(word + (g_str_has_prefix(word, "0x") ? 2 : 0), 16, 0,
					G_MAXUINT64, &address, NULL))
		cli_usage_error("--addr: '%s' is not an address. Write it like 0x7f3a12c00010.",
				text);
	return address;
}

static void add_names(struct history_query *query, const char *text)
{
	g_autoptr(GPtrArray) known = history_names();
	g_auto(GStrv) words = g_strsplit(text, ",", -1);

	if (!*words)
		cli_usage_error("--call needs a name, such as mmap or fault.");
	if (!query->names)
		query->names = g_ptr_array_new();
	for (char **word = words; *word; word++) {
		unsigned index = cli_choice("--call", g_strstrip(*word), known->pdata, known->len);

		g_ptr_array_add(query->names, known->pdata[index]);
	}
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct history_arguments *arguments = state->input;

	switch (key) {
	case OPTION_FROM:
		arguments->from = cli_time("--from", value);
		break;
	case OPTION_TO:
		arguments->to = cli_time("--to", value);
		break;
	case OPTION_ADDRESS:
		arguments->query.watches_address = true;
		arguments->query.address = parse_address(value);
		break;
	case OPTION_MIN_SIZE:
		arguments->query.min_size = cli_amount("--min-size", value, size_parse);
		break;
	case OPTION_CALL:
		add_names(&arguments->query, value);
		break;
	case OPTION_STACKS:
		arguments->stacks = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static bool show_history(const struct view *view, GError **error)
{
	const struct history_arguments *arguments = view->arguments;
	struct input *input = view->input;
	history_writer *write = view->format == VIEW_JSON ? history_write_json : history_write_text;
	struct history_query query = arguments->query;

	if (!time_resolve_window(&input->instants, &arguments->from, &arguments->to, TIME_EXIT,
				 &query.from, &query.to, error))
		return false;
	/* `exit` lies before the last exit, and `start` after what was there before tracing. */
	if (arguments->to.kind == TIME_UNSET)
		query.to = trace_summary(input->trace)->last;
	if (arguments->from.kind == TIME_UNSET && query.watches_address)
		query.from = (struct instant){0};
	input_warn(input, NULL);
	return write(input->trace, input->selection, &query, arguments->stacks, view->out, error);
}

static void narrow(struct input *input, void *context)
{
	struct history_arguments *arguments = context;

	input->from = &arguments->from;
	input->to = &arguments->to;
}

static const struct view_command command = {
	.options = options,
	.parser = parse_option,
	.doc = "Lists memory calls as strace would, and runs of faults, each with its change in "
	       "RSS.\v"
	       "Examples:\n"
	       "  rssblame history --from @warm --to @loaded\n"
	       "  rssblame history --pid 1234 --call mmap,munmap --min-size 1M\n"
	       "  rssblame history --from end-5s\n"
	       "  rssblame history --addr 0x7f3a12c00010 --stacks",
	.takes_select = true,
	.narrow = narrow,
	.show = show_history,
};

int command_history(int argc, char **argv)
{
	struct history_arguments arguments = {0};
	int status = view_run(&command, &arguments, argc, argv);

	g_clear_pointer(&arguments.query.names, g_ptr_array_unref);
	return status;
}
