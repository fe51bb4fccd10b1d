#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/target_options.h"
#include "cli/top_recorder.h"
#include "cli/top_screen.h"

/* With many processes a refresh is most of what top costs, so it comes half as often. */
enum { REFRESH_MILLISECONDS = 500, MANY_PROCESSES = 100 };

#define TRACE_NAME "the recording"

struct top_session {
	struct top_recorder *recorder;
	struct trace *trace, *next_trace; /* the second once the first is complete */
	struct selection *selection;
	struct top_model *model;
	struct top_view *view;
	int terminal;
	int64_t next_refresh; /* monotonic milliseconds */
	bool quit;	      /* by a key or a signal */
};

static const struct argp command = {
	.args_doc = "-- CMD [ARG...]\n-p PID,... | --comm NAME | --cgroup PATH | -a",
	.doc = "Shows, live, the services, processes and call sites that keep growing. It writes "
	       "no "
	       "file.\v"
	       "Keys: Up and Down move, Enter opens a process or a call site's stacks, Esc goes "
	       "back, Tab changes the table, s changes the order, Space pauses, o shows CMD's "
	       "output, and q quits, which also ends CMD.\n"
	       "\n"
	       "Examples:\n"
	       "  sudo rssblame top -p 1234\n"
	       "  sudo rssblame top -- python3 app.py",
	.children = (const struct argp_child[]){{&target_argp, 0, NULL, 0}, {0}},
};

/* Any of the three will do, so that the others can be redirected for the command. */
static int find_terminal(void)
{
	static const int candidates[] = {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO};

	for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++)
		if (isatty(candidates[i]) && (fcntl(candidates[i], F_GETFL) & O_ACCMODE) == O_RDWR)
			return candidates[i];
	return -1;
}

static int64_t milliseconds_now(void)
{
	return g_get_monotonic_time() / 1000;
}

/* Whether the screen is out of date. */
static bool await_input(struct top_session *session)
{
	struct top_recorder *recorder = session->recorder;
	enum { TRACE, OUTPUT, SIGNALS, KEYS };
	struct pollfd sources[] = {
		[TRACE] = {recorder->trace_fd, POLLIN, 0},
		[OUTPUT] = {recorder->output_fd, POLLIN, 0},
		[SIGNALS] = {recorder->signal_fd, POLLIN, 0},
		[KEYS] = {session->view->snapshot ? session->terminal : -1, POLLIN, 0},
	};
	int timeout = (int)MAX(session->next_refresh - milliseconds_now(), 0);
	/* SIGWINCH interrupts the wait, and ncurses then gives it as a key. */
	bool has_keys = poll(sources, G_N_ELEMENTS(sources), timeout) < 0 || sources[KEYS].revents;

	top_recorder_read_output(recorder);
	session->quit = top_recorder_read_signals(recorder) || sources[KEYS].revents & POLLHUP ||
			(has_keys && !top_screen_read_keys(session->view));
	return has_keys;
}

static void leave_trace(struct top_session *session)
{
	top_view_destroy(session->view);
	top_model_destroy(session->model);
	selection_destroy(session->selection);
	trace_close(session->trace);
}

static void take_trace(struct top_session *session, struct trace *trace)
{
	struct top_view *view = top_view_create(trace);

	if (session->view) {
		view->sort = session->view->sort;
		view->focus = session->view->focus;
	}
	leave_trace(session);
	session->trace = trace;
	session->selection = selection_create(trace, NULL, NULL);
	session->model = top_model_create(trace, session->selection);
	session->view = view;
	session->next_refresh = 0;
}

/* The recorder begins a new trace when most of the last one's names are of no use any more. */
static bool read_on(struct top_session *session, GError **error)
{
	if (!session->next_trace && trace_summary(session->trace)->complete)
		session->next_trace = trace_follow(session->recorder->trace_fd, TRACE_NAME);
	if (!trace_read_more(session->next_trace ?: session->trace, error))
		return false;
	if (session->next_trace && trace_summary(session->next_trace)->start.position)
		take_trace(session, g_steal_pointer(&session->next_trace));
	return top_model_catch_up(session->model, error);
}

static bool is_over(const struct top_session *session)
{
	const struct trace_summary *summary = trace_summary(session->next_trace ?: session->trace);

	return summary->exhausted && !summary->complete;
}

static void refresh_view(struct top_session *session)
{
	struct top_view *view = session->view;

	if (trace_summary(session->trace)->start.position && !view->paused)
		top_view_update(view, top_snapshot_create(session->model));
	session->next_refresh = milliseconds_now() + REFRESH_MILLISECONDS;
	if (view->snapshot && view->snapshot->processes->len > MANY_PROCESSES)
		session->next_refresh += REFRESH_MILLISECONDS;
	if (view->snapshot)
		top_model_forget(session->model, view->snapshot);
}

/* The screen opens once the recorder is ready, so that its failures show on the plain terminal. */
static bool follow(struct top_session *session, GError **error)
{
	while (!session->quit) {
		bool is_stale = await_input(session);

		if (!read_on(session, error))
			return false;
		if (is_over(session))
			break;
		if (!trace_summary(session->trace)->complete &&
		    milliseconds_now() >= session->next_refresh) {
			refresh_view(session);
			is_stale = true;
		}
		if (is_stale && session->view->snapshot)
			top_screen_draw(session->view, session->recorder->output->str);
	}
	return true;
}

static int run(struct top_recorder *recorder, int terminal)
{
	g_autoptr(GError) error = NULL;
	struct top_session session = {recorder, .terminal = terminal};
	int status;

	take_trace(&session, trace_follow(recorder->trace_fd, TRACE_NAME));
	follow(&session, &error);
	top_screen_close(session.quit || error ? NULL : session.view);
	status = top_recorder_finish(recorder, terminal, session.quit || error);
	leave_trace(&session);
	trace_close(session.next_trace);
	if (error)
		return cli_fail(error);
	return session.quit ? EXIT_SUCCESS : status;
}

int command_top(int argc, char **argv)
{
	struct recorder_options options = {0};
	g_autoptr(GError) error = NULL;
	g_autoptr(TopRecorder) recorder = NULL;
	int terminal = find_terminal();

	argp_parse(&command, argc, argv, ARGP_IN_ORDER, NULL, &options);
	if (terminal < 0) {
		cli_message(
			"top needs a terminal. Without one, use `rssblame record`, and `rssblame "
			"report` while it runs.");
		return EXIT_FAILURE;
	}
	recorder = top_screen_open(terminal, &error) ? top_recorder_create(&options, &error) : NULL;
	return recorder ? run(recorder, terminal) : cli_fail(error);
}
