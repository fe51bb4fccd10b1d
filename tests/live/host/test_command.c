/* A launched command runs as it would without the recorder. */
#include "harness/live.h"
#include "host/refusals.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define TRACE "rssblame.rssb"
#define AS_IF_BY_SUDO "env SUDO_UID=65534 SUDO_GID=65534 SUDO_USER=nobody "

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

TEST(the_one_shot_form_reports_on_stderr)
{
	struct child *child = run("%s -- sh -c 'echo own; exec $0 brief 0x400000' %s",
				  rssblame_path(), workload_path("service"));

	assert_status(child, 0);
	assert_string_equal(child_stdout(child), "own\n");
	assert_contains(child_stderr(child), "child_writer");
	assert_contains(read_file("rssblame.html"), "</html>");
}

TEST(under_sudo_the_command_runs_as_who_ran_that)
{
	struct child *child =
		run(AS_IF_BY_SUDO "%s record -- sh -c 'id -u; id -G; echo $USER'", rssblame_path());

	assert_status(child, 0);
	assert_string_equal(child_stdout(child), "65534\n65534\nnobody\n");
	assert_true(
		g_str_has_prefix(child_stderr(child), "rssblame: recording sh, run as nobody,"));
	assert_string_equal(
		output_of(AS_IF_BY_SUDO "%s record --run-as root -- id -u", rssblame_path()),
		"0\n");
}

TEST(a_pipe_that_the_command_closes_is_closed)
{
	assert_return_code(mkfifo("closed", 0600), errno);
	output_of("sh -c '$0 record -- sh -c \"exec >&-; read word <closed\" | { cat; echo "
		  ">closed; }' %s",
		  rssblame_path());
	assert_whole(&default_trace);
}

TEST(closed_streams_stay_closed_and_out_of_the_trace)
{
	output_of("sh -c '$0 record -- test ! -e /dev/stdin -a ! -e /dev/stderr <&- 2>&-' %s",
		  rssblame_path());
	assert_whole(&default_trace);
}

static void assert_names_its_writer(const char *wrapper)
{
	output_of("%s %s record -- %s brief %zu", wrapper, rssblame_path(),
		  workload_path("service"), 32 * MIB);
	assert_whole(&default_trace);
	assert_bytes(wrapper, folded_through(folded(&default_trace, "--kind anon"), "child_writer"),
		     32 * MIB);
}

TEST(in_a_time_namespace)
{
	assert_names_its_writer("unshare --time --monotonic=-5 --fork");
	assert_names_its_writer("unshare --time --monotonic=86400 --fork");
}

TEST(with_a_pid_namespace_for_its_children)
{
	assert_names_its_writer("unshare --pid");
}

/* Once the arguments are joined, nothing tells that the second word is part of the secret. */
TEST(the_target_is_masked_argument_by_argument)
{
	assert_status(record_quietly("true --token 'two words' last"), 0);
	assert_contains(rssblame("info"), "true --token *** last");
}

TEST(a_limit_that_causes_a_failure_is_named)
{
	static const char *const limits[][2] = {
		{"--nofile=12", "`ulimit -n`, which allows 12 "},
		{"--nofile=24", "`ulimit -n`, which allows 24 "},
		{"--stack=65536", "64 KiB of stack. Raise `ulimit -s`"},
		{"--fsize=1024", "`ulimit -f`, which allows 1 KiB"}};

	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
		struct child *child =
			run("prlimit %s %s record -- true", limits[i][0], rssblame_path());

		assert_status(child, STATUS_RECORDER_FAILED);
		assert_contains(child_stderr(child), limits[i][1]);
	}
}

TEST(the_oom_killer_counts_little_of_the_ring)
{
	struct recording *recording = record("--buffer 256M -- %s touch", workload_path("service"));

	await_hold(recording->recorder, "touched");
	assert_in_range(kernel_footprint(child_pid(recording->recorder)).resident, 0, 48 * MIB);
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

static const char *terminal_owner(const char *session_leader)
{
	struct terminal *terminal = terminal_start(
		"%s -c '" AS_IF_BY_SUDO "$0 record -q -- stat -Lc owner=%%u. /dev/stderr; :' %s",
		copy_program("/bin/sh", session_leader), rssblame_path());

	assert_status(terminal->child, 0);
	return terminal_output(terminal);
}

TEST(the_command_owns_its_pipes_and_the_terminal_that_sudo_made)
{
	assert_contains(terminal_owner("sudo"), "owner=65534.");
	assert_contains(terminal_owner("login"), "owner=0.");
	assert_string_equal(output_of("sh -c '" AS_IF_BY_SUDO
				      "$0 record -- tee /dev/stdout <<E | cat\nx\nE' %s",
				      rssblame_path()),
			    "x\nx\n");
}

/* The profile's time_nanos, in microseconds. */
static int64_t wall_time_of(const struct recording *recording, const char *mark)
{
	write_file("time.py", "import gzip, sys\n"
			      "data = gzip.open(sys.argv[1])\n"
			      "def number():\n"
			      "    byte, = data.read(1)\n"
			      "    return byte if byte < 128 else byte - 128 + 128 * number()\n"
			      "while (key := number()) != 9 << 3:\n"
			      "    data.read(number() * (key & 7 == 2))\n"
			      "print(number() // 1000)\n");
	rssblame("report %s --at @%s -o profile.pb.gz", recording->trace, mark);
	return g_ascii_strtoll(output_of("/usr/bin/python3 time.py profile.pb.gz"), NULL, 10);
}

TEST(the_wall_time_allows_for_the_baseline)
{
	struct child *large = start("/usr/bin/python3 -c 'import signal; held = b\"x\" * 2**29; "
				    "print(flush=True); signal.pause()'");
	struct recording *recording;
	int64_t before, after;

	AWAIT(*child_stdout(large));
	recording = record("-p %d", child_pid(large));
	before = g_get_real_time();
	rssblame("mark now");
	after = g_get_real_time();
	recording_interrupt(recording);
	assert_in_range(wall_time_of(recording, "now"), before, after);
}

LIVE_MAIN()
