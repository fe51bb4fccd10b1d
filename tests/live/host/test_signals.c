/* Signals, job control and the terminal are the command's, and a recording ends when it should. */
#include "harness/live.h"

#include <sys/resource.h>
#include <sys/wait.h>

#define CTRL_C "\003"
#define CTRL_Z "\032"
/* Never in what is typed, which the terminal shows too. */
#define PROMPT "prompt2>"

static const struct recording default_trace = {.trace = "rssblame.rssb"};

static struct child *record_until(const char *word, const char *arguments)
{
	struct child *recorder = start("%s record %s", rssblame_path(), arguments);

	AWAIT(strstr(child_stdout(recorder), word));
	return recorder;
}

static int64_t worker_bytes(void)
{
	assert_whole(&default_trace);
	return folded_through(folded(&default_trace, "--metric faulted --kind anon"),
			      "worker_writer");
}

static pid_t waiting_worker(const char *output)
{
	return (pid_t)strtol(strstr(output, "waiting ") + strlen("waiting "), NULL, 10);
}

/* As far as is allowed: sudo lowers the hard limit, and root in a container cannot raise it. */
static void allow_cores(G_GNUC_UNUSED void *unused)
{
	if (setrlimit(RLIMIT_CORE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) != 0)
		raise_limit(RLIMIT_CORE);
}

TEST(the_recorder_dies_of_the_commands_signal_and_dumps_no_core)
{
	struct child *child = start_prepared(allow_cores, NULL,
					     "%s record -- prlimit --core=0 sh -c 'kill -SEGV $$'",
					     rssblame_path());
	siginfo_t end;

	assert_return_code(waitid(P_PID, child_pid(child), &end, WEXITED | WNOWAIT), errno);
	assert_int_equal(end.si_code, CLD_KILLED);
	assert_int_equal(end.si_status, SIGSEGV);
	assert_whole(&default_trace);
}

/* Real-time signals queue up, so one that came twice would show. */
TEST(each_signal_reaches_the_command_once)
{
	const int numbers[] = {SIGINT, SIGTERM, SIGALRM, SIGABRT, SIGWINCH, SIGRTMIN, SIGRTMIN + 1};
	GString *expected = g_string_new("ready\n");
	struct child *recorder;

	write_file("listen.py", "import signal\n"
				"every = signal.valid_signals()\n"
				"signal.pthread_sigmask(signal.SIG_BLOCK, every)\n"
				"print('ready', flush=True)\n"
				"while (number := signal.sigwait(every)) != signal.SIGRTMAX:\n"
				"    print(int(number), flush=True)\n");
	recorder = record_until("ready", "-- /usr/bin/python3 listen.py");
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		kill(numbers[i] == SIGRTMIN ? -child_pid(recorder) : child_pid(recorder),
		     numbers[i]);
		g_string_append_printf(expected, "%d\n", numbers[i]);
		AWAIT(strlen(child_stdout(recorder)) >= expected->len);
	}
	kill(child_pid(recorder), SIGRTMAX);
	assert_status(recorder, 0);
	assert_string_equal(child_stdout(recorder), keep(g_string_free(expected, FALSE), g_free));
}

TEST(a_daemon_is_followed_to_its_end_or_until_a_signal)
{
	const char *detach = text("-- %s detach", workload_path("family"));
	struct child *recorder = record_until("\n", detach);
	pid_t worker = waiting_worker(child_stdout(recorder));

	AWAIT(strstr(child_stderr(recorder), text("still waiting for family [%d].", worker)));
	kill(worker, SIGUSR1);
	assert_status(recorder, 0);
	assert_bytes("the daemon", worker_bytes(), MIB);

	recorder = record_until("\n", detach);
	AWAIT(strstr(child_stderr(recorder), "still waiting"));
	kill(child_pid(recorder), SIGINT);
	assert_status(recorder, 0);
	assert_int_equal(kill(waiting_worker(child_stdout(recorder)), SIGKILL), 0);

	recorder = record_until("\n", text("--no-wait %s", detach));
	assert_status(recorder, 0);
	assert_int_equal(kill(waiting_worker(child_stdout(recorder)), SIGKILL), 0);
}

TEST(sigterm_ends_the_command_and_the_recording_whatever_is_left)
{
	struct child *recorder = record_until("\n", text("-- %s serve", workload_path("family")));

	kill(child_pid(recorder), SIGTERM);
	assert_status(recorder, 128 + SIGTERM);
	assert_whole(&default_trace);
}

TEST(no_children_leaves_running_descendants_out)
{
	struct child *server = start("%s serve", workload_path("family"));
	struct child *recorder;

	AWAIT(strstr(child_stdout(server), "\n"));
	recorder = start("%s record --no-children -p %d", rssblame_path(), child_pid(server));
	await_recording(recorder);
	kill(waiting_worker(child_stdout(server)), SIGUSR1);
	assert_status(recorder, 0);
	assert_bytes("the worker", worker_bytes(), 0);
}

/* As `sudo rssblame record -p $$ &` does. */
TEST(the_recorder_does_not_wait_for_what_waits_for_it)
{
	struct child *script = start("sh -c '($0 record -p $$; echo ended) & until [ -e %s ]; do "
				     "sleep .01; done' %s",
				     default_trace.trace, rssblame_path());

	AWAIT(strstr(child_stdout(script), "ended"));
	assert_whole(&default_trace);
}

TEST(a_program_that_survives_ctrl_c_is_recorded_to_its_end)
{
	struct terminal *terminal =
		terminal_start("%s record -- sh -c 'env --ignore-signal=INT $0 alone & wait' %s",
			       rssblame_path(), workload_path("family"));

	terminal_await(terminal, "waiting ");
	terminal_type(terminal, CTRL_C);
	terminal_await(terminal, "still waiting for family");
	kill(waiting_worker(terminal_output(terminal)), SIGUSR1);
	assert_status(terminal->child, 128 + SIGINT);
	assert_bytes("the survivor", worker_bytes(), MIB);
}

TEST(the_command_has_the_terminal_and_decides_on_ctrl_c)
{
	struct terminal *terminal;

	write_file("script",
		   "trap 'echo caught' INT\n"
		   "test -t 0 -a -t 1 -a -t 2 && read word </dev/tty && echo \"<$word>\"\n"
		   "until [ -e go ]; do sleep .01; done\n"
		   "$1 brief 0x100000; exit 5\n");
	terminal = terminal_start("%s record -- sh script %s", rssblame_path(),
				  workload_path("service"));
	terminal_type(terminal, "typed\n");
	terminal_await(terminal, "<typed>");
	terminal_type(terminal, CTRL_C);
	terminal_await(terminal, "caught");
	write_file("go", "");
	assert_status(terminal->child, 5);
	assert_bytes("after the signal",
		     folded_through(folded(&default_trace, "--kind anon"), "child_writer"), MIB);
}

TEST(a_hang_up_reaches_the_command)
{
	struct terminal *terminal =
		terminal_start("%s record -- %s alone", rssblame_path(), workload_path("family"));

	terminal_await(terminal, "waiting ");
	close(terminal->master);
	terminal->master = -1;
	assert_status(terminal->child, 128 + SIGHUP);
	assert_whole(&default_trace);
}

/* Types, and waits for an answer that comes after that. */
static void converse(struct terminal *shell, const char *keys, const char *answer)
{
	g_string_truncate(shell->shown, 0);
	terminal_type(shell, keys);
	terminal_await(shell, answer);
}

static struct terminal *start_shell(void)
{
	struct terminal *shell = terminal_start(
		"env HISTFILE= PS1='prompt$((1+1))>' R=%s bash --norc -i", rssblame_path());

	write_file("echo", "echo started; while read word; do echo \"<$word>\"; done");
	terminal_await(shell, PROMPT);
	return shell;
}

static void assert_job_control(struct terminal *shell, const char *line)
{
	converse(shell, line, "started");
	converse(shell, "first\n", "<first>");
	converse(shell, CTRL_Z, PROMPT);
	assert_contains(terminal_output(shell), "Stopped");
	converse(shell, "fg\n", "sh echo");
	converse(shell, "second\n", "<second>");
	converse(shell, CTRL_C, PROMPT);
	converse(shell, "echo \"<$?>\"\n", "<130>");
	assert_whole(&default_trace);
}

TEST(a_shell_controls_the_job_also_when_it_makes_its_own_group)
{
	struct terminal *shell = start_shell();

	assert_job_control(shell, "$R record -q -- sh echo\n");
	assert_job_control(shell, "$R record -q -- timeout 600 sh echo\n");
}

TEST(ctrl_z_stops_the_job_only_if_it_stops_the_command)
{
	struct terminal *shell = start_shell();

	converse(shell, "$R record -q -- env --ignore-signal=TSTP sh echo\n", "started");
	converse(shell, CTRL_Z, "^Z");
	converse(shell, "first\n", "<first>");
	converse(shell, "\004", PROMPT);
	assert_null(strstr(terminal_output(shell), "Stopped"));
	assert_whole(&default_trace);
}

TEST(ctrl_c_ends_a_loop_and_a_pipeline)
{
	struct terminal *shell = start_shell();

	converse(shell, "bash -c 'for i in 1 2; do $R record -q -- sh echo; done'\n", "started");
	converse(shell, CTRL_C, PROMPT);
	assert_false(g_file_test("rssblame.rssb.old", G_FILE_TEST_EXISTS));

	write_file("rest", "echo started; exec sleep 600");
	converse(shell, "$R record -q -- timeout 600 sh rest | cat\n", "started");
	converse(shell, CTRL_C, PROMPT);
	assert_whole(&default_trace);
}

LIVE_MAIN()
