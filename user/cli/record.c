/* `rssblame record`, and the one-shot form, which reports as well. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "cli/target_options.h"
#include "cli/trace_file.h"
#include "report/text/process_text.h"
#include "report/text/units.h"

#define PAGE_PATH "rssblame.html"
#define CLEAR_LINE "\r\033[K"

struct session {
	struct recorder_options options;
	const char *path;
	bool quiet;
	bool shows_status; /* on a terminal that no command is using */
	bool is_file;
	struct recorder_status status;
};

static const struct argp_option options[] = {
	{NULL, 0, NULL, 0, "Output:", 3},
	{"output", 'o', "FILE", 0,
	 "The trace (default: " DEFAULT_TRACE_PATH "); an earlier one becomes FILE.old", 0},
	{"quiet", 'q', NULL, 0, "Print only warnings and errors", 0},
	{0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct session *session = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &session->options;
	else if (key == 'o')
		session->path = value;
	else if (key == 'q')
		session->quiet = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "-- CMD [ARG...]\n-p PID,... | --comm NAME | --cgroup PATH | -a",
	.doc = "Records which call stacks make memory resident. Needs root.\v"
	       "Examples:\n"
	       "  sudo rssblame record -- python3 app.py\n"
	       "  sudo rssblame record -p 1234 -d 1m -o service.rssb\n"
	       "  sudo rssblame record --cgroup /system.slice/nginx.service\n"
	       "  sudo rssblame record -a -d 30s",
	.children = (const struct argp_child[]){{&target_argp, 0, NULL, 0}, {0}},
};

static void announce(void *context)
{
	const struct session *session = context;
	const struct target *target = &session->options.target;
	g_autofree char *text =
		target->command ? g_strdup(target->command[0]) : target_text(target);
	g_autofree char *description = target_describe(target->kind, text);

	if (!session->quiet)
		cli_message("recording %s to %s%s", description, session->path,
			    target->command || session->options.duration ? ""
									 : ". Ctrl-C ends it.");
}

static void show_status(void *context, const struct recorder_status *status)
{
	struct session *session = context;
	uint64_t interval = MAX(status->elapsed - session->status.elapsed, 1);
	uint64_t rate = (status->events - session->status.events) * NS_PER_SECOND / interval;

	session->status = *status;
	if (session->shows_status)
		fprintf(stderr,
			CLEAR_LINE "%s  %u process%s  %" PRIu64 " events/s  RSS %s  lost %" PRIu64,
			duration_text(status->elapsed).text, status->processes,
			status->processes == 1 ? "" : "es", rate,
			size_text((int64_t)status->resident_bytes).text,
			status->lost_events + status->lost_stacks);
}

static void warn_of_losses(const struct recorder_status *status)
{
	if (status->lost_events || status->lost_stacks)
		cli_message(
			"lost %" PRIu64 " events and %" PRIu64
			" stacks, so some bytes may have no call site. A larger --buffer helps.",
			status->lost_events, status->lost_stacks);
	if (status->dropped_marks)
		cli_message("dropped the last %" PRIu64
			    " marks, as the programs made more than a trace keeps.",
			    status->dropped_marks);
}

static void summarise(const struct session *session)
{
	g_autofree char *quoted = g_shell_quote(session->path);
	bool is_default = !strcmp(session->path, DEFAULT_TRACE_PATH);
	bool is_plain = !strpbrk(session->path, " \t\n'\"\\$`*?[]()<>|&;#~!{}");
	struct stat status = {0};

	stat(session->path, &status);
	cli_message("wrote %s (%s, %" PRIu64 " events in %s). Next: rssblame report%s%s",
		    session->path, size_text(status.st_size).text, session->status.events,
		    duration_text(session->status.elapsed).text, is_default ? "" : " ",
		    is_default ? "" : (is_plain ? session->path : quoted));
}

static bool report(const struct session *session, GError **error)
{
	if (!report_print_default(session->path, error) ||
	    !report_save_default(session->path, "html", PAGE_PATH, error))
		return false;
	if (!session->quiet)
		cli_message("wrote %s and " PAGE_PATH
			    ". Open that in a browser for the flame graph.",
			    session->path);
	return true;
}

static bool record(struct session *session, struct recorder *recorder, GError **error)
{
	struct recorder_observer observer = {session, announce, show_status};
	int fd = trace_file_create(session->path, &session->is_file, error);
	bool recorded;

	if (fd < 0)
		return false;
	session->shows_status =
		!session->quiet && !session->options.target.command && isatty(STDERR_FILENO);
	recorded = recorder_run(recorder, fd, &observer, error);
	if (session->shows_status)
		fputs(CLEAR_LINE, stderr);
	if (close(fd) && recorded)
		return recorder_fail(error, "cannot write %s: %s.", session->path,
				     g_strerror(errno));
	return recorded;
}

static int run(int argc, char **argv, bool one_shot)
{
	struct session session = {.path = DEFAULT_TRACE_PATH};
	g_autoptr(GError) error = NULL;
	struct recorder *recorder;
	int status, command_status;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &session);
	recorder = recorder_create(&session.options, &error);
	if (!recorder)
		return recorder_failure_status(error);
	status = record(&session, recorder, &error) ? 0 : recorder_failure_status(error);
	warn_of_losses(&session.status);
	if (!status && !one_shot && !session.quiet && session.is_file)
		summarise(&session);
	command_status = recorder_exit_status(recorder);
	recorder_destroy(recorder);
	if (!status && one_shot && session.is_file && !report(&session, &error))
		status = recorder_failure_status(error);
	return status ? status : command_status;
}

int command_record(int argc, char **argv)
{
	return run(argc, argv, false);
}

int command_one_shot(int argc, char **argv)
{
	return run(argc, argv, true);
}
