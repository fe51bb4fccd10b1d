/* A launched command runs as it would without the recorder. */
#include "harness/live.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define TRACE "rssblame.rssb"
#define STATUS_RECORDER_FAILED 125

static const struct recording default_trace = {.trace = TRACE};

static struct child *record_quietly(const char *command)
{
	return run("%s record -q -- %s", rssblame_path(), command);
}

static void read_input_file(void *unused)
{
	(void)unused;
	dup2(open("input", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
}

TEST(streams_and_status_are_the_commands_own)
{
	struct child *child;

	write_file("input", "first\nsecond\n");
	child = start_prepared(read_input_file, NULL,
			       "%s record -q -- sh -c 'cat; echo \"$0\" >&2; exit 7' 'two  words'",
			       rssblame_path());
	assert_status(child, 7);
	assert_string_equal(child_stdout(child), "first\nsecond\n");
	assert_string_equal(child_stderr(child), "two  words\n");
	assert_whole(&default_trace);
}

TEST(the_recorder_goes_first_and_the_command_keeps_its_priority)
{
	int own = getpriority(PRIO_PROCESS, 0);
	struct child *child = record_quietly("sh -c 'nice; cut -d \" \" -f 19 /proc/$PPID/stat'");

	assert_status(child, 0);
	assert_string_equal(child_stdout(child), text("%d\n%d\n", own, MAX(own - 10, PRIO_MIN)));
}

TEST(death_by_a_signal_is_128_plus_its_number)
{
	assert_status(record_quietly("sh -c 'kill -KILL $$'"), 128 + SIGKILL);
	assert_whole(&default_trace);
}

static void assert_refusal(struct child *child, int status, const char *cause)
{
	const char *message;

	assert_status(child, status);
	message = child_stderr(child);
	assert_true(g_str_has_prefix(message, "rssblame: "));
	assert_contains(message, cause);
	assert_string_equal(strchr(message, '\n'), "\n");
	assert_string_equal(child_stdout(child), "");
}

TEST(a_command_that_cannot_run_is_refused_as_by_a_shell)
{
	write_file("plain-file", "text\n");
	assert_refusal(record_quietly("no-such-command"), 127, "no-such-command");
	assert_refusal(record_quietly("./plain-file"), 126, "plain-file");
}

TEST(without_root_it_asks_for_sudo)
{
	const char *program = copy_program(rssblame_path(), "rssblame");

	assert_return_code(chmod(".", 0777), errno);
	assert_refusal(start_prepared(become_nobody, NULL, "%s record -- touch ran", program),
		       STATUS_RECORDER_FAILED, "sudo");
	assert_false(g_file_test("ran", G_FILE_TEST_EXISTS));
	assert_false(g_file_test(TRACE, G_FILE_TEST_EXISTS));
}

TEST(without_btf_it_says_so)
{
	assert_refusal(start_prepared(hide_btf, NULL, "%s record -- true", rssblame_path()),
		       STATUS_RECORDER_FAILED, "BTF");
}

TEST(an_unwritable_trace_stops_it_before_the_command)
{
	assert_refusal(run("%s record -o missing/trace.rssb -- touch ran", rssblame_path()),
		       STATUS_RECORDER_FAILED, "missing/trace.rssb");
	assert_false(g_file_test("ran", G_FILE_TEST_EXISTS));
}

static void set_unusual_signals(void *unused)
{
	sigset_t blocked;

	(void)unused;
	signal(SIGHUP, SIG_IGN);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
}

TEST(the_command_inherits_nothing_of_the_recorder)
{
	static const char *const probes[] = {
		"grep -E '^(SigBlk|SigIgn|Umask|Cpus_allowed|NoNewPrivs)' /proc/self/status",
		"cat /proc/self/limits /proc/self/oom_score_adj",
		"env",
		"ls /proc/self/fd",
		"cut -d ' ' -f 18,19,40,41 /proc/self/stat", /* priority and scheduling policy */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
		struct child *alone = start_prepared(set_unusual_signals, NULL, "%s", probes[i]);
		struct child *traced =
			start_prepared(set_unusual_signals, NULL, "%s record -q -- %s",
				       rssblame_path(), probes[i]);

		assert_status(alone, 0);
		assert_status(traced, 0);
		assert_string_equal(child_stdout(traced), child_stdout(alone));
	}
}

TEST(the_command_has_the_terminal_and_decides_on_ctrl_c)
{
	struct terminal *terminal = terminal_start(
		"%s record -- sh -c 'trap \"echo caught; exit 5\" INT; test -t 0 -a -t 1 -a -t 2 "
		"&& "
		"read word </dev/tty && echo \"<$word>\"; while :; do sleep 0.1; done'",
		rssblame_path());

	terminal_type(terminal, "typed\n");
	terminal_await(terminal, "<typed>");
	terminal_type(terminal, "\003");
	terminal_await(terminal, "caught");
	assert_status(terminal->child, 5);
	assert_whole(&default_trace);
}

TEST(ctrl_c_ends_a_command_that_does_not_catch_it)
{
	struct terminal *terminal = terminal_start(
		"%s record -q -- sh -c 'echo started; exec sleep 1000'", rssblame_path());

	terminal_await(terminal, "started");
	terminal_type(terminal, "\003");
	assert_status(terminal->child, 128 + SIGINT);
	assert_whole(&default_trace);
}

TEST(sigterm_to_the_recorder_reaches_the_command)
{
	struct recording *recording = record("-- %s touch", workload_path("service"));

	await_hold(recording->recorder, "touched");
	kill(child_pid(recording->recorder), SIGTERM);
	assert_status(recording->recorder, 128 + SIGTERM);
	assert_whole(recording);
}

TEST(the_one_shot_form_reports_on_stderr)
{
	struct child *child = run("%s -- sh -c 'echo own; exec $0 brief 0x400000' %s",
				  rssblame_path(), workload_path("service"));

	assert_status(child, 0);
	assert_string_equal(child_stdout(child), "own\n");
	assert_contains(child_stderr(child), "child_writer");
	assert_contains(read_file("rssblame.html"), "</html>");
}

TEST(the_trace_is_private_to_the_sudo_user_and_the_last_one_is_kept)
{
	struct stat status;

	write_file(TRACE, "the last trace");
	output_of("env SUDO_UID=%d SUDO_GID=%d SUDO_USER=nobody %s record -- true", NOBODY, NOBODY,
		  rssblame_path());
	assert_return_code(stat(TRACE, &status), errno);
	assert_int_equal(status.st_mode, S_IFREG | 0600);
	assert_int_equal(status.st_uid, NOBODY);
	assert_string_equal(read_file(TRACE ".old"), "the last trace");
	assert_status(start_prepared(become_nobody, NULL, "%s report",
				     copy_program(rssblame_path(), "rssblame")),
		      0);
}

TEST(run_as_drops_root_for_the_command_alone)
{
	struct recording *recording = record("--run-as nobody -- sh -c 'id -u; id -G; grep CapEff "
					     "/proc/self/status; $0 touch' %s",
					     copy_program(workload_path("service"), "service"));

	recording_finish(recording);
	assert_string_equal(child_stdout(recording->recorder),
			    "65534\n65534\nCapEff:\t0000000000000000\n");
	assert_recording_exact(recording);
}

LIVE_MAIN()
