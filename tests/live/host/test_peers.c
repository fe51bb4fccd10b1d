/* `maps` against procps's pmap, and `history` against strace. */
#include "harness/live.h"

static const char *replaced(const char *input, const char *pattern, const char *replacement)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);

	return keep(g_regex_replace(regex, input, -1, 0, replacement, 0, NULL), g_free);
}

static void assert_same_text(const char *what, const char *ours, const char *theirs)
{
	write_file("ours", ours);
	write_file("theirs", theirs);
	if (strcmp(ours, theirs) != 0)
		live_fail("%s differs:\n%s", what, child_stdout(run("diff ours theirs")));
}

/* The kernel calls a file's page dirty while anyone's write to it waits for the disk. */
static const char *without_dirty_file_pages(const char *layout)
{
	const char *rows = replaced(layout, "^(\\w{16}(?: +\\d+){2}) +\\d+( \\S{5} \\S)", "\\1\\2");

	return replaced(rows, "^(total kB(?: +\\d+){2}) +\\d+", "\\1");
}

static void maps_equals_pmap_in_every_layout(void **state G_GNUC_UNUSED)
{
	static const char *const layouts[] = {"", "-x", "-d", "-q", "-x -q", "-d -q"};
	struct recording *recording = record("-- %s every_kind", workload_path("layouts"));
	g_autoptr(GPtrArray) options = g_ptr_array_new();
	g_autoptr(GPtrArray) expected = g_ptr_array_new();

	for (const struct moment *at; (at = next_hold(recording->recorder)); release_hold())
		for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
			g_ptr_array_add(options, (char *)text("%s --pid %d --at @%s", layouts[i],
							      at->pid, at->mark));
			g_ptr_array_add(expected,
					(char *)output_of("pmap %s %d", layouts[i], at->pid));
		}
	assert_status(recording->recorder, 0);
	assert_int_equal(options->len, 3 * G_N_ELEMENTS(layouts));
	for (guint i = 0; i < options->len; i++)
		assert_same_text(options->pdata[i],
				 without_dirty_file_pages(rssblame("maps %s %s", recording->trace,
								   (char *)options->pdata[i])),
				 without_dirty_file_pages(expected->pdata[i]));
}

/* The program prints its PID once it has done its work, and stays. */
static void assert_device_totals(const char *command)
{
	struct recording *recording = record("-- %s", command);
	const char *expected;
	pid_t pid;

	AWAIT(strchr(child_stdout(recording->recorder), '\n'));
	pid = (pid_t)strtol(child_stdout(recording->recorder), NULL, 10);
	freeze(pid);
	mark_moment(pid, "still");
	expected = strstr(output_of("pmap -d %d", pid), "mapped: ");
	kill(pid, SIGKILL);
	assert_status(recording->recorder, 128 + SIGKILL);
	assert_string_equal(
		strstr(rssblame("maps %s -d --at @still", recording->trace), "mapped: "), expected);
}

static void maps_totals_equal_pmap_for_python(void **state G_GNUC_UNUSED)
{
	assert_device_totals("/usr/bin/python3 -u -c 'import mmap, os, sqlite3, threading, time\n"
			     "table = {n: str(n) * 9 for n in range(200000)}\n"
			     "shared = mmap.mmap(-1, 1 << 20)\n"
			     "threading.Thread(target=time.sleep, args=[999]).start()\n"
			     "print(os.getpid())'");
}

static void maps_totals_equal_pmap_for_node(void **state G_GNUC_UNUSED)
{
	assert_device_totals(
		"node -e 'globalThis.rows = Array.from({length: 5e5}, (_, n) => ({n}));"
		"console.log(process.pid);"
		"setTimeout(() => {}, 1e6)'");
}

static void history_spells_calls_as_strace_does(void **state G_GNUC_UNUSED)
{
	struct recording *recording = record_scenario("layouts", "calls");
	const char *ours = rssblame("history %s --from @first --to @last", recording->trace);
	const char *theirs = child_stderr(run("env -u %s strace -qq -a0 -e trace=%%memory %s calls",
					      CHANNEL_VARIABLE, workload_path("layouts")));

	ours = replaced(ours, "^(?:.*?  (\\w+\\(.*)  <- .*(\\n)|.*\\n)", "\\1\\2");
	theirs = replaced(theirs, "(?s).*?0x72737362[^\\n]*\\n(.*\\n)[^\\n]*0x72737362.*", "\\1");
	assert_contains(ours, "MAP_POPULATE");
	assert_same_text("the list of calls", ours, theirs);
}

LIVE_MAIN(LIVE_TEST(maps_equals_pmap_in_every_layout), LIVE_TEST(maps_totals_equal_pmap_for_python),
	  LIVE_TEST(maps_totals_equal_pmap_for_node),
	  LIVE_TEST(history_spells_calls_as_strace_does))
