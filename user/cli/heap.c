/* `rssblame heap`. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/census_worker.h"
#include "capture/recorder.h"
#include "capture/requirements.h"
#include "capture/running.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "report/census/json.h"
#include "report/census/text.h"
#include "symbols/files/proc.h"
#include "text/error.h"
#include "text/units.h"

#define PROBE_TIME NS_PER_SECOND
#define PROBED_ROWS 5
#define SIZES_PER_ROW 4
/* Censuses between the two tell a leak from a wave. They get at most half of the time. */
#define MOST_INTERVALS 6
#define LEAST_INTERVAL (NS_PER_SECOND / 5)
#define LEAST_WAIT (NS_PER_SECOND / 2)

typedef struct session {
	pid_t pid;
	uint64_t wait;
	bool wants_callers, is_json;
	unsigned top;

	int process;
	struct sandbox sandbox;
	int64_t epoch;
	GPtrArray *censuses;
	struct census_result *latest;
	struct trace *probed;
	struct heap_callers callers;
} Session;

static void session_clear(struct session *session)
{
	g_clear_pointer(&session->censuses, g_ptr_array_unref);
	g_free(session->latest);
	trace_close(session->probed);
	g_clear_pointer(&session->callers.callers, g_array_unref);
	g_clear_pointer(&session->callers.sizes, g_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

enum { OPTION_FOR = 0x100, OPTION_CALLERS, OPTION_TOP, OPTION_FORMAT, OPTION_OWN };

static const struct argp_option options[] = {
	{"pid", 'p', "PID", 0, "The process", 0},
	{"for", OPTION_FOR, "DURATION", 0, "Read it again this much later, and show what grew", 0},
	{"callers", OPTION_CALLERS, NULL, 0,
	 "Probe the allocator for a second, to see who asks for blocks of the leading sizes. Each "
	 "call then takes 1 to 15 us longer",
	 0},
	{"own", OPTION_OWN, "RE", 0, OWN_CODE_HELP, 0},
	{"top", OPTION_TOP, "N", 0, "List N entries (default 10 in text, else all)", 0},
	{"format", OPTION_FORMAT, "F", 0, "text (default) or json", 0},
	{0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	static const char *const formats[] = {"text", "json"};
	struct session *session = state->input;

	if (key == 'p' && session->pid)
		cli_usage_error("heap reads one process. `rssblame record -p` takes several.");
	if (key == 'p')
		session->pid = (pid_t)cli_number("-p", g_strstrip(value), 1, G_MAXINT);
	else if (key == OPTION_FOR)
		session->wait = cli_amount("--for", value, duration_parse);
	else if (key == OPTION_CALLERS)
		session->wants_callers = true;
	else if (key == OPTION_OWN)
		cli_own_code(value);
	else if (key == OPTION_TOP)
		session->top = cli_number("--top", value, 1, G_MAXINT);
	else if (key == OPTION_FORMAT)
		session->is_json = cli_choice("--format", value, formats, G_N_ELEMENTS(formats));
	else if (key == ARGP_KEY_ARG || (key == ARGP_KEY_END && !session->pid))
		cli_usage_error("give a running process with -p, such as `rssblame heap -p 1234`.");
	else
		return ARGP_ERR_UNKNOWN;
	if (key == OPTION_FOR && session->wait < LEAST_WAIT)
		cli_usage_error("--for must be at least %s.", duration_text(LEAST_WAIT).text);
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.doc = "Shows what the heap of a running process holds, by type and size. It reads the "
	       "tables of glibc, jemalloc and CPython, and neither stops nor changes the process. "
	       "Needs root.\v"
	       "Examples:\n"
	       "  sudo rssblame heap -p 1234\n"
	       "  sudo rssblame heap -p 1234 --for 10s --callers",
};

G_GNUC_PRINTF(1, 2) static void show_status(const char *format, ...)
{
	va_list arguments;

	if (!isatty(STDERR_FILENO))
		return;
	fputs(CLEAR_LINE, stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
}

static void show_progress(void *context G_GNUC_UNUSED, int64_t done, int64_t total)
{
	show_status("Reading the heap: %s of at most %s", size_text(CLAMP(done, 0, total)).text,
		    size_text(total).text);
}

static bool take_census(struct session *session, GError **error)
{
	g_autoptr(Census) census =
		census_run(&session->sandbox, session->process, session->epoch,
			   &(struct census_progress){show_progress, NULL}, session->latest);

	if (*census->refusal)
		return report_fail(error, "cannot read the heap of process %d%s: %s.", session->pid,
				   session->censuses->len ? " again" : "", census->refusal);
	g_ptr_array_add(session->censuses, g_steal_pointer(&census));
	return true;
}

/* Ends early if the process exits. False if Ctrl-C ended it. */
static bool wait_until(const struct session *session, uint64_t time, const sigset_t *interrupt)
{
	for (;;) {
		uint64_t now = (g_get_monotonic_time() - session->epoch) * 1000;
		uint64_t pause = MIN(time - now, NS_PER_SECOND / 4);

		if (now >= time || !census_live_thread(session->process))
			return true;
		show_status("Watching the heap: %s of %s. Ctrl-C ends that early.",
			    duration_text(now).text, duration_text(session->wait).text);
		if (sigtimedwait(interrupt, NULL, &(struct timespec){0, (long)pause}) > 0)
			return false;
	}
}

static bool take_censuses(struct session *session, GError **error)
{
	const struct census *first;
	sigset_t interrupt, usual;
	bool goes_on = true, taken = true;
	uint64_t intervals;

	session->epoch = g_get_monotonic_time();
	if (!take_census(session, error))
		return false;
	first = session->censuses->pdata[0];
	intervals = session->wait / MAX(2 * first->duration, LEAST_INTERVAL);
	intervals = session->wait ? CLAMP(intervals, 1, MOST_INTERVALS) : 0;
	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	sigprocmask(SIG_BLOCK, &interrupt, &usual);
	for (uint64_t i = 1; i <= intervals && goes_on && taken; i++) {
		goes_on = wait_until(session, session->wait / intervals * i, &interrupt);
		taken = take_census(session, error);
	}
	sigprocmask(SIG_SETMASK, &usual, NULL);
	return taken;
}

/* The largest sizes of the first rows. */
static void choose_sizes(const struct heap_contents *contents, struct probes *probes, GArray *sizes)
{
	for (guint row = 0; row < MIN(contents->rows->len, PROBED_ROWS); row++) {
		for (guint i = 0, count = 0; i < contents->groups->len && count < SIZES_PER_ROW;
		     i++) {
			const struct heap_group *group = heap_group_at(contents->groups, i);

			if (!heap_group_leads(group, heap_group_at(contents->rows, row)))
				continue;
			if (probes_add_size(probes, group->block_size))
				g_array_append_val(sizes, group->block_size);
			count++;
		}
	}
}

/* A short recording with the probes, so that callers get the stacks and names of any trace. */
static bool probe(struct session *session, const struct heap_contents *contents, GError **error)
{
	g_autoptr(GArray) pids =
		g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(pid_t)), &session->pid, 1);
	struct probes probes = {session->process, .census = session->latest};
	struct recorder_options recording = {{TARGET_PIDS, .pids = pids, .no_children = true},
					     PROBE_TIME,
					     .probes = &probes,
					     .no_wait = true};
	int fd = memfd_create("requests", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	struct recorder *recorder;

	show_status("Probing the allocator for a second");
	session->callers.sizes = g_array_new(FALSE, FALSE, sizeof(int64_t));
	choose_sizes(contents, &probes, session->callers.sizes);
	recorder = recorder_create(&recording, error);
	if (recorder && recorder_run(recorder, fd, &(struct recorder_observer){0}, error))
		session->probed = trace_open(path, error);
	recorder_destroy(recorder);
	close(fd);
	if (!session->probed)
		return false;
	session->callers =
		(struct heap_callers){session->probed, callers_find(session->probed, error),
				      session->callers.sizes, probes.duration, probes.calls};
	return session->callers.callers;
}

static bool open_process(struct session *session, GError **error)
{
	if (!require_root("read another process's heap", error))
		return false;
	if (!proc_is_ours())
		return report_fail(
			error, "cannot read process %d: /proc is not that of this PID namespace.",
			session->pid);
	session->process = census_open_process(session->pid);
	return session->process >= 0 ||
	       report_fail(error, "there is no process %d. `pgrep NAME` finds a PID.",
			   session->pid);
}

/* What it has is shown even if a later census or the probes fail. */
static bool answer(struct session *session, GError **error)
{
	g_autofree char *comm = running_name(session->pid);
	g_autoptr(HeapContents) contents = NULL;
	g_autoptr(Output) output = NULL;
	bool taken, probed = false;

	session->sandbox = census_sandbox_open();
	taken = take_censuses(session, error);
	sandbox_close(&session->sandbox);
	if (session->censuses->len) {
		contents = heap_contents_create(session->censuses);
		probed = taken && session->wants_callers && probe(session, contents, error);
	}
	show_status("%s", "");
	if (!contents)
		return false;
	output = output_open_report(NULL, NULL, NULL);
	(session->is_json ? heap_answer_write_json : heap_answer_write_text)(
		&(struct heap_answer){session->pid, comm ?: "", contents,
				      probed ? &session->callers : NULL, session->top},
		output_stream(output));
	return output_commit(output, *error ? NULL : error) && !*error;
}

int command_heap(int argc, char **argv)
{
	g_auto(Session) session = {
		.censuses = g_ptr_array_new_with_free_func((GDestroyNotify)census_destroy),
		.latest = g_new0(struct census_result, 1)};
	g_autoptr(GError) error = NULL;

	argp_parse(&argp, argc, argv, 0, NULL, &session);
	return open_process(&session, &error) && answer(&session, &error) ? EXIT_SUCCESS
									  : cli_fail(error);
}
