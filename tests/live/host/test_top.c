/* `top` on a real terminal: a tmux server of the test's own. */
#include "harness/live.h"

#define TMUX "tmux -S socket -f /dev/null "

static void stop_tmux(void *server)
{
	kill(GPOINTER_TO_INT(server), SIGTERM);
}

/* The shell prints the status, and then whether the terminal's modes are as before. */
static void start_top(const char *arguments)
{
	write_file("script", text("modes=$(stty -g); trap : INT QUIT\n"
				  "%s top %s\n"
				  "echo \"status $?\"\n"
				  "[ \"$modes\" = \"$(stty -g)\" ] && echo restored\n"
				  "read -r line\n",
				  rssblame_path(), arguments));
	keep(GINT_TO_POINTER(strtol(output_of(TMUX "new-session -d -x 120 -y 30 -P -F '#{pid}' "
						   "'sh script'"),
				    NULL, 10)),
	     stop_tmux);
}

static void press(const char *keys)
{
	output_of(TMUX "send-keys %s", keys);
}

/* In `pattern`, "." does not match a line's end. */
static const char *await_screen(const char *pattern)
{
	for (int64_t deadline = live_deadline();;) {
		const char *screen = output_of(TMUX "capture-pane -p");

		if (g_regex_match_simple(pattern, screen, G_REGEX_MULTILINE, 0))
			return screen;
		live_pause(deadline, text("a screen with '%s'. It shows:\n%s", pattern, screen));
		g_usleep(G_USEC_PER_SEC / 10);
	}
}

static const char *grower(void)
{
	return text("%s steadily", workload_path("grower"));
}

static void top_sorts_call_sites_and_opens_a_stack(void **state G_GNUC_UNUSED)
{
	struct child *workload = start("%s", grower());

	AWAIT(strstr(child_stdout(workload), "loaded"));
	start_top(text("-p %d", child_pid(workload)));
	await_screen(text("\\*RATE/s .* PROCESS\\n.*\\+.* %d  grower ", child_pid(workload)));
	await_screen(text("^Rising: grower \\[%d\\] gains .* leak_fast", child_pid(workload)));
	await_screen("CALL SITE\\n> +\\+.* leak_fast \\(grower.c:\\d+\\)\\n +\\+.* leak_slowly ");
	press("Down Enter");
	await_screen("#0 +leak_slowly .*\\n +#1 +steadily .*\\n +#2 +main ");
	press("Left s s");
	await_screen(
		"\\*RESIDENT .* CALL SITE\\n> +0 B +0 B +1\\d\\d\\.\\d MiB .*\\[before tracing\\]");
	output_of(TMUX "resize-window -x 50 -y 12");
	await_screen("\\A(.{0,50}\\n){11}Enter open");
	press("q");
	await_screen("^status 0\\nrestored$");
	assert_false(child_has_ended(workload));
}

TEST(top_says_that_nothing_matches_until_something_does)
{
	start_top("--comm grower");
	await_screen("no process is named grower yet");
	start("%s", grower());
	await_screen("leak_fast");
	press("q");
	await_screen("^status 0\\nrestored$");
}

static void top_keeps_a_commands_output_off_the_screen(void **state G_GNUC_UNUSED)
{
	start_top(text("-- %s", grower()));
	await_screen("leak_fast");
	press("m");
	assert_null(
		strstr(await_screen("^> .*\\+128\\.0 MiB +128\\.0 MiB .* load_once"), "loaded"));
	press("o");
	await_screen("^loaded  \\[2Jwith no input$");
	write_file("stop", "");
	await_screen("with no input\\nstatus 7\\nrestored$");
}

TEST(top_counts_a_page_once_from_when_it_is_shared)
{
	start_top(text("-- %s by_copying", workload_path("grower")));
	await_screen("^RSS .* anon 64\\.\\d MiB");
	write_file("fork", "");
	await_screen("^Real memory .* anon 96\\.\\d MiB");
	await_screen("^Copy-on-write: 32\\.\\d MiB [^:]*write_again");
	await_screen(" \\+64\\.0 MiB +48\\.0 MiB +\\d+  write_again ");
	await_screen(" \\+32\\.0 MiB +32\\.0 MiB +\\d+  \\[copy-on-write\\] .* write_again ");
	write_file("stop", "");
	await_screen("status 7\\nrestored$");
}

static void top_ends_its_command_when_interrupted(void **state G_GNUC_UNUSED)
{
	pid_t command;

	start_top(text("-- sh -c 'echo $$; exec %s' > log", grower()));
	await_screen("leak_fast");
	command = (pid_t)strtol(read_file("log"), NULL, 10);
	assert_contains(read_file("log"), "loaded");
	press("C-c");
	await_screen("status 0\\nrestored$");
	assert_int_equal(kernel_state(command), 0);
}

static void top_restores_the_terminal_after_any_signal_and_any_output(void **state G_GNUC_UNUSED)
{
	start_top(text("-- sh -c 'printf \"\\033[?25l\\033[?1049h\"; exec %s'", grower()));
	await_screen("leak_fast");
	press("'C-\\'");
	await_screen("status 0\\nrestored$");
	assert_string_equal(output_of(TMUX "display -p '#{cursor_flag} #{alternate_on}'"), "1 0\n");
}

static void top_leaves_its_last_tables_when_the_time_is_up(void **state G_GNUC_UNUSED)
{
	start_top(text("-d 4 -p %d", child_pid(start("%s", grower()))));
	await_screen("(?s)CALL SITE.*\\nstatus 0\\nrestored");
}

static void top_says_why_it_cannot_start(void **state G_GNUC_UNUSED)
{
	struct child *piped = run("%s top -- true", rssblame_path());

	assert_status(piped, 1);
	assert_contains(child_stderr(piped), "needs a terminal");
	start_top("-- ./no-such-program");
	await_screen("(?s)^rssblame: .*no-such-program.*\\nstatus 127\\nrestored$");
}

LIVE_MAIN(LIVE_TEST(top_sorts_call_sites_and_opens_a_stack),
	  LIVE_TEST(top_keeps_a_commands_output_off_the_screen),
	  LIVE_TEST(top_ends_its_command_when_interrupted),
	  LIVE_TEST(top_restores_the_terminal_after_any_signal_and_any_output),
	  LIVE_TEST(top_leaves_its_last_tables_when_the_time_is_up),
	  LIVE_TEST(top_says_why_it_cannot_start))
