/* `rssblame record`, and the one-shot form, which reports as well. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/keeping.h"
#include "cli/output.h"
#include "cli/record_messages.h"
#include "cli/report.h"
#include "cli/target_options.h"
#include "report/formats/format.h"
#include "text/error.h"

#define HTML_NAME "rssblame.html"

typedef struct session {
	struct recorder_options options;
	bool is_one_shot;
	const char *trace_path;
	char *report_path;    /* of the one-shot form */
	struct output *trace; /* NULL with --keep */
	struct keeping_options keeping_options;
	struct keeping *keeping;
	struct record_messages messages;
} Session;

static void session_clear(struct session *session)
{
	keeping_destroy(session->keeping);
	output_destroy(session->trace);
	g_free(session->report_path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

static const struct argp_option options[] = {
	{NULL, 0, NULL, 0, "Output:", 3},
	{"output", 'o', "FILE", 0,
	 "The trace (default: " DEFAULT_TRACE_PATH
	 "), or - for stdout. An earlier one becomes FILE.old",
	 0},
	{"quiet", 'q', NULL, 0, "Print only warnings and errors", 0},
	{0},
};

/* A name such as flame.svg can only be meant for a report. */
static void choose_output(struct session *session, const char *path)
{
	if (!report_format_for_path(path))
		session->trace_path = path;
	else if (session->is_one_shot)
		session->report_path = g_strdup(path);
	else
		cli_usage_error("record writes a trace, and %s is the name of a report. Record "
				"without that name, and then run: rssblame report -o %s",
				path, path);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct session *session = state->input;

	if (key == ARGP_KEY_INIT) {
		state->child_inputs[0] = &session->options;
		state->child_inputs[1] = &session->keeping_options;
	} else if (key == 'o') {
		choose_output(session, value);
	} else if (key == 'q') {
		session->messages.quiet = true;
	} else {
		return ARGP_ERR_UNKNOWN;
	}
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
	       "  sudo rssblame record -a -d 30s\n"
	       "  sudo rssblame record -a --keep 500M -o /var/lib/rssblame",
	.children = (const struct argp_child[]){{&target_argp, 0, NULL, 0},
						{&keeping_argp, 0, NULL, 0},
						{0}},
};

static bool may_write_report(const char *path, GError **error)
{
	g_autoptr(Output) trial = output_open_report(path, NULL, error);

	return trial;
}

/* The HTML report goes into the working directory, or else beside the trace. */
static bool choose_report_path(struct session *session, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(session->trace_path);

	if (!session->report_path)
		session->report_path = may_write_report(HTML_NAME, NULL) || !strcmp(folder, ".")
					       ? g_strdup(HTML_NAME)
					       : g_build_filename(folder, HTML_NAME, NULL);
	return may_write_report(session->report_path, error);
}

static bool open_outputs(struct session *session, GError **error)
{
	if (session->keeping_options.size)
		return true;
	session->trace = output_open_trace(session->trace_path, error);
	if (!session->trace || !session->is_one_shot)
		return session->trace;
	if (!output_file(session->trace))
		return recorder_fail(error,
				     "cannot report on a trace that goes to %s. Give -o a file, or "
				     "use `rssblame record`.",
				     session->trace_path);
	return choose_report_path(session, error);
}

static bool on_ready(void *context, const struct recorder_start *start, GError **error)
{
	struct session *session = context;

	if (session->trace && !output_publish(session->trace, error))
		return false;
	say_recording(&session->messages, &session->options, start, session->trace_path);
	keeping_serve(session->keeping, session->messages.quiet);
	return true;
}

static bool on_begun(void *context, GError **error)
{
	struct session *session = context;

	return !session->trace || output_commit(session->trace, error);
}

static void on_progress(void *context, const struct recorder_status *status)
{
	struct session *session = context;

	keeping_note_status(session->keeping, status);
	say_status(&session->messages, status);
}

static void on_waiting(void *session, const GArray *pids)
{
	say_waiting(&((struct session *)session)->messages, pids);
}

static bool record(struct session *session, struct recorder *recorder, GError **error)
{
	struct recorder_observer observer = {session, on_ready, on_begun, on_progress, on_waiting};
	bool recorded = open_outputs(session, error);
	int fd = session->trace ? fileno(output_stream(session->trace)) : -1;

	recorded = recorded &&
		   keeping_start(session->keeping, recorder, session->trace_path, fd, error) &&
		   recorder_run(recorder, fd, &observer, error);
	keeping_destroy(g_steal_pointer(&session->keeping));
	say_losses(&session->messages);
	return recorded;
}

static int write_reports(const struct session *session)
{
	const char *trace = output_file(session->trace);
	g_autoptr(GError) error = NULL;

	if (!report_defaults(trace, session->report_path, &error))
		return cli_fail(error);
	say_reported(&session->messages, trace, session->report_path);
	return EXIT_SUCCESS;
}

/* In a child, so that the status stays the command's even if the report runs out of memory. */
static bool report(const struct session *session)
{
	int status = 0;
	pid_t child;

	signal(SIGCHLD, SIG_DFL); /* if ignored, the status would be lost */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	child = fork();
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		_exit(write_reports(session));
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
		cli_message("cannot run the report: %s.", g_strerror(errno));
		return false;
	}
	if (WIFSIGNALED(status))
		cli_message("the report died of a signal: %s.", g_strsignal(WTERMSIG(status)));
	return !status;
}

/* Returns a status as from wait(). */
static int run_session(struct session *session)
{
	g_autoptr(GError) error = NULL;
	struct recorder *recorder = recorder_create(&session->options, &error);
	int failure, status;
	bool recorded;

	if (!recorder)
		return W_EXITCODE(recorder_failure_status(error), 0);
	recorded = record(session, recorder, &error);
	failure = recorded ? 0 : recorder_failure_status(error);
	if (!recorded || (session->trace && !output_file(session->trace)))
		g_clear_pointer(&session->trace, output_destroy);
	status = recorder_wait(recorder);
	if (session->trace && !output_verify(session->trace, &error))
		failure = recorder_failure_status(error);
	recorder_destroy(recorder);
	if (session->trace && !error && !(session->is_one_shot && report(session)))
		say_recorded(&session->messages, output_file(session->trace));
	if (recorded && session->keeping_options.size)
		say_recorded(&session->messages, session->trace_path);
	return failure ? W_EXITCODE(failure, 0) : status;
}

/* A shell tells death by a signal from an exit: only the first ends its loop on Ctrl-C. */
static int end_as(int status)
{
	if (WIFSIGNALED(status)) {
		prctl(PR_SET_DUMPABLE, 0); /* our core must not replace the command's */
		signal(WTERMSIG(status), SIG_DFL);
		raise(WTERMSIG(status));
	}
	return shell_status(status);
}

int command_record(int argc, char **argv)
{
	g_auto(Session) session = {.options.takes_censuses = true,
				   .is_one_shot = g_str_equal(argv[0], "rssblame"),
				   .trace_path = DEFAULT_TRACE_PATH};
	g_autoptr(GError) error = NULL;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &session);
	if (session.keeping_options.size && session.is_one_shot)
		cli_usage_error("--keep goes with `rssblame record`.");
	if (session.keeping_options.size && g_str_equal(session.trace_path, "-"))
		cli_usage_error("--keep writes a folder, which cannot go to stdout.");
	session.options.is_unattended = session.keeping_options.size;
	session.keeping = keeping_create(&session.keeping_options, &error);
	if (!session.keeping)
		return error->domain == REPORT_ERROR && error->code == REPORT_ERROR_USAGE
			       ? cli_fail(error)
			       : recorder_failure_status(error);
	return end_as(run_session(&session));
}
