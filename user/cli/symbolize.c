#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/input.h"
#include "cli/replacement.h"
#include "cli/work_limit.h"
#include "symbols/late_names.h"
#include "text/error.h"
#include "text/escape.h"

enum { KEY_DEBUG_DIR = 0x100, KEY_DEBUGINFOD };

struct request {
	struct input *input;
	const char *output;
	GPtrArray *folders;
	bool debuginfod;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct request *request = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = request->input;
	else if (key == 'o')
		cli_set_once("--output", &request->output, value);
	else if (key == KEY_DEBUG_DIR)
		g_ptr_array_add(request->folders, value);
	else if (key == KEY_DEBUGINFOD)
		request->debuginfod = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{"output", 'o', "OUT", 0, "Write a copy, and leave FILE as it is", 0},
			{"debug-dir", KEY_DEBUG_DIR, "DIR", 0,
			 "Also look at every file below DIR; may be repeated", 0},
			{"debuginfod", KEY_DEBUGINFOD, NULL, 0,
			 "Fetch missing debug files from $DEBUGINFOD_URLS", 0},
			{0},
		},
	.parser = parse_option,
	.args_doc = "[FILE]",
	.doc = "Gives a trace (default " DEFAULT_TRACE_PATH
	       ") the functions and source lines that it lacks. It finds debug files and "
	       "unstripped programs by their build IDs.\v"
	       "Examples:\n"
	       "  rssblame symbolize  # after installing a debug package\n"
	       "  rssblame symbolize app.rssb --debug-dir build/ -o named.rssb",
	.children = (const struct argp_child[]){{.argp = &input_file_argp}, {0}},
};

static void append_reason(GString *out, const struct late_module *file)
{
	if (!*file->module.build_id) {
		g_string_append(out, ": it has no build ID");
		return;
	}
	if (file->had_symbols) {
		g_string_append(out, ": its symbols leave those out");
		return;
	}
	g_string_append(out, file->was_found	 ? ": found no symbols for build ID "
			     : file->was_rebuilt ? ": that is another build now, not "
						 : ": found no file with build ID ");
	append_plain(out, file->module.build_id);
}

static int compare_files(const void *left, const void *right)
{
	const struct late_module *a = left, *b = right;

	return (int)(b->named + b->located + b->nameless) -
	       (int)(a->named + a->located + a->nameless);
}

static void append_table(GString *out, GArray *files)
{
	g_array_sort(files, compare_files);
	for (guint i = 0; i < files->len; i++) {
		const struct late_module *file = &g_array_index(files, struct late_module, i);

		if (!file->named && !file->located && !file->nameless)
			continue;
		if (!out->len)
			g_string_append(out, "NEW NAMES  NEW LINES  NAMELESS  FILE\n");
		g_string_append_printf(out, "%9u  %9u  %8u  ", file->named, file->located,
				       file->nameless);
		append_plain(out, file->module.path);
		if (file->nameless && !file->named && !file->located)
			append_reason(out, file);
		g_string_append_c(out, '\n');
	}
}

/* Of the nameless, only those that another file could help. */
static struct late_module total_of(const GArray *files)
{
	struct late_module total = {0};

	for (guint i = 0; i < files->len; i++) {
		const struct late_module *file = &g_array_index(files, struct late_module, i);

		total.named += file->named;
		total.located += file->located;
		total.nameless += file->had_symbols ? 0 : file->nameless;
	}
	return total;
}

/* `path` is NULL if the trace went to a stream, which may be stdout. */
static void print_outcome(GArray *files, const char *path, bool debuginfod)
{
	struct late_module total = total_of(files);
	g_autoptr(GString) out = g_string_new(NULL);

	append_table(out, files);
	if (total.named || total.located)
		g_string_append_printf(out,
				       "Frames with a new name: %u. With a new line only: %u.\n",
				       total.named, total.located);
	else
		g_string_append(out, "No frame got a name.\n");
	if (total.nameless && !total.named)
		g_string_append_printf(out,
				       "Install the debug packages of these very versions, or give "
				       "--debug-dir%s.\n",
				       debuginfod ? "" : " or --debuginfod");
	if (path && (total.named || total.located)) {
		append_shell_path(g_string_append(out, "Next:\n  rssblame report "), path);
		g_string_append_c(out, '\n');
	}
	fputs(out->str, path ? stdout : stderr);
}

static bool is_original(const char *path, const struct amendment *amendment)
{
	struct stat file;

	return !stat(path, &file) && is_open_as(amendment_original(amendment), &file);
}

/* Opened only now, so that an interrupted search leaves nothing behind. */
static bool write_copy(const char **path, struct amendment *amendment, GError **error)
{
	g_autoptr(Output) output = output_open_trace(*path, error);
	int fd = output ? fileno(output_stream(output)) : -1;

	if (!output)
		return false;
	if (output_file(output))
		copy_access(amendment_original(amendment), fd);
	if (!amendment_write(amendment, fd))
		return report_fail(error, "cannot write %s: %s.", *path, g_strerror(errno));
	*path = output_file(output) ? *path : NULL;
	return output_commit(output, error);
}

static bool can_write_copy(const char *path, GError **error)
{
	/* A pipe's reader would take the first close for the end. */
	bool is_stream =
		g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR);
	g_autoptr(Output) output = is_stream ? NULL : output_open_trace(path, error);

	return is_stream || output;
}

static bool symbolize(const struct request *request, struct late_namer *namer, GError **error)
{
	const struct trace *trace = request->input->trace;
	g_autoptr(Amendment) amendment = amendment_create(trace, error);
	const char *path = request->output ? request->output : trace_summary(trace)->name;
	bool in_place = amendment && (!request->output || is_original(path, amendment));
	g_autoptr(GArray) files = NULL;
	struct late_module total;

	if (!amendment ||
	    !(in_place ? replacement_check(path, amendment, error) : can_write_copy(path, error)))
		return false;
	for (guint i = 0; i < request->folders->len; i++)
		if (!late_namer_search(namer, request->folders->pdata[i], error))
			return false;
	files = late_namer_run(namer, trace, amendment_writer(amendment));
	total = total_of(files);
	if (!in_place && !write_copy(&path, amendment, error))
		return false;
	if (in_place && (total.named || total.located) &&
	    !replacement_write(path, amendment, error))
		return false;
	print_outcome(files, path, request->debuginfod);
	return true;
}

int command_symbolize(int argc, char **argv)
{
	g_auto(Input) input = {0};
	g_autoptr(GPtrArray) folders = g_ptr_array_new();
	struct request request = {&input, .folders = folders};
	g_autoptr(LateNamer) namer = NULL;
	g_autoptr(GError) error = NULL;

	argp_parse(&argp, argc, argv, 0, NULL, &request);
	signal(SIGXFSZ, SIG_IGN);
	namer = late_namer_create(request.debuginfod, &error);
	if (!namer || !input_open(&input, &error))
		return cli_fail(error);
	work_limit_stop();
	return symbolize(&request, namer, &error) ? EXIT_SUCCESS : cli_fail(error);
}
