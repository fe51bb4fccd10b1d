/* The recorder is root, and other users' processes and files must not get the better of it. */
#include "harness/live.h"

#include <sys/stat.h>

/* Beyond the ring, which the kernel counts as a file's pages. */
#define MOST_RECORDER_MEMORY (256 * MIB)

/* As nobody, since other recorders on the machine would hear root's marks. */
static struct recording *record_flood(const char *scenario)
{
	return record("--run-as nobody -- %s %s", copy_program(workload_path("floods"), "floods"),
		      scenario);
}

static void assert_survives(const char *scenario)
{
	struct recording *recording = record_flood(scenario);
	const struct moment *flooded = await_hold(recording->recorder, "flooded");
	const struct moment *calm;

	recording_catch_up(recording);
	calm = recording_settle(recording, flooded);
	assert_in_range(kernel_footprint(child_pid(recording->recorder)).anon, 0,
			MOST_RECORDER_MEMORY);
	release_hold();
	assert_status(recording->recorder, 0);
	assert_true(info_figure(recording, "complete"));
	assert_totals(recording, calm);
}

TEST(a_flood_of_marks)
{
	assert_survives(long_run() ? "marks 5000000" : "marks 1000000");
}

TEST(a_flood_of_distinct_stacks)
{
	assert_survives(long_run() ? "stacks 300000" : "stacks 60000");
}

TEST(marks_without_a_readable_name_or_an_end)
{
	struct recording *recording = record_flood("odd_marks");
	const char *info;

	recording_finish(recording);
	info = rssblame("info %s --format json", recording->trace);
	assert_contains(info, "\"unnamed\"");
	assert_contains(info, text("\"%s\"", (char *)keep(g_strnfill(63, 'x'), g_free)));
}

TEST(another_users_mark_is_not_heard)
{
	const char *program = copy_program(rssblame_path(), "rssblame");
	struct recording *recording = record("-- %s touch", workload_path("service"));

	await_hold(recording->recorder, "touched");
	child_status(start_prepared(become_nobody, NULL, "%s mark intruder", program));
	release_hold();
	recording_finish(recording);
	assert_null(strstr(rssblame("info %s --format json", recording->trace), "intruder"));
}

static void plant(const char *link, const char *target)
{
	assert_return_code(symlink(target, link), errno);
	assert_return_code(lchown(link, NOBODY, NOBODY), errno);
}

/* Whether the recorder refuses or replaces a link, what it points to must stay as it was. */
static void assert_links_are_not_followed(const char *arguments)
{
	struct stat status;

	write_file("precious", "untouched");
	/* Without the sticky bit, so that fs.protected_symlinks does not do the work. */
	assert_return_code(chmod(".", 0777), errno);
	assert_in_set(child_status(run("env SUDO_UID=%d SUDO_GID=%d %s %s -- true", NOBODY, NOBODY,
				       rssblame_path(), arguments)),
		      ((uintmax_t[]){0, 125}), 2);
	assert_string_equal(read_file("precious"), "untouched");
	assert_return_code(stat("precious", &status), errno);
	assert_int_equal(status.st_uid, 0);
	assert_int_equal(status.st_mode, S_IFREG | 0644);
	assert_false(g_file_test("absent", G_FILE_TEST_EXISTS));
}

TEST(a_link_at_the_trace)
{
	plant("rssblame.rssb", "precious");
	plant("dangling.rssb", "absent");
	assert_links_are_not_followed("record");
	assert_links_are_not_followed("record -o dangling.rssb");
}

TEST(a_link_at_the_old_trace_or_the_page)
{
	write_file("rssblame.rssb", "the last trace");
	plant("rssblame.rssb.old", "precious");
	plant("rssblame.html", "precious");
	assert_links_are_not_followed("");
}

TEST(a_link_on_the_way_to_the_trace)
{
	plant("elsewhere", ".");
	assert_links_are_not_followed("record -o elsewhere/precious");
}

TEST(a_link_on_the_way_to_a_report)
{
	static const char *const paths[] = {"elsewhere/precious", "ours"};

	output_of("%s record -- true", rssblame_path());
	write_file("precious", "untouched");
	plant("elsewhere", ".");
	assert_return_code(symlink("elsewhere/precious", "ours"), errno);
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		struct child *report = run("%s report -o %s", rssblame_path(), paths[i]);

		assert_int_equal(child_status(report), 1);
		assert_contains(child_stderr(report), "is another user's");
		assert_string_equal(read_file("precious"), "untouched");
	}
}

TEST(our_own_links_are_written_through)
{
	output_of("%s record -- true", rssblame_path());
	assert_return_code(symlink(".", "here"), errno);
	assert_return_code(symlink("here/answer", "link"), errno);
	output_of("%s report -o here/link", rssblame_path());
	assert_contains(read_file("answer"), "Peak RSS");

	assert_return_code(symlink("/proc/self/fd/1", "out"), errno);
	assert_contains(output_of("%s report -o out", rssblame_path()), "Peak RSS");
	assert_contains(output_of("%s record -o out -- true", rssblame_path()), "RSSB");
	assert_false(g_file_test("out.old", G_FILE_TEST_IS_SYMLINK));
}

LIVE_MAIN()
