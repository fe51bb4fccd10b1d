/* The first form keeps its command's status, whatever becomes of the report. */
#include "harness/live.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static void give_as_stderr(void *fd)
{
	dup2(*(int *)fd, STDERR_FILENO);
}

static struct child *start_with_stderr(int fd)
{
	return start_prepared(give_as_stderr, &fd, "%s -q -- sh -c 'exit 7'", rssblame_path());
}

static void assert_only_the_trace_is_left(void)
{
	assert_string_equal(output_of("ls -A"), "rssblame.rssb\n");
}

TEST(the_report_cannot_be_written)
{
	struct child *child = run("prlimit --fsize=50000 %s -- sh -c 'exit 7'", rssblame_path());

	assert_status(child, 7);
	assert_contains(child_stderr(child), "ulimit -f");
	assert_only_the_trace_is_left();
}

TEST(nobody_reads_the_report)
{
	int ends[2];

	assert_return_code(pipe2(ends, O_CLOEXEC), errno);
	close(ends[0]);
	assert_status(start_with_stderr(ends[1]), 7);
	assert_contains(read_file("rssblame.html"), "</html>");
	close(ends[1]);
}

/* The child of `parent` that waits to write to its stderr, or 0. */
static pid_t blocked_writer(pid_t parent)
{
	g_auto(GStrv) children =
		g_strsplit(read_file(text("/proc/%d/task/%d/children", parent, parent)), " ", -1);

	for (char **child = children; *child && **child; child++) {
		g_autofree char *call = NULL;

		if (g_file_get_contents(text("/proc/%s/syscall", *child), &call, NULL, NULL) &&
		    g_str_has_prefix(call, text("%d 0x2 ", SYS_write)))
			return (pid_t)strtol(*child, NULL, 10);
	}
	return 0;
}

TEST(the_report_is_killed)
{
	char page[4096] = {0};
	struct child *child;
	pid_t writer = 0;
	int ends[2];

	assert_return_code(pipe2(ends, O_CLOEXEC), errno);
	assert_int_equal(fcntl(ends[1], F_SETPIPE_SZ, sizeof(page)), sizeof(page));
	assert_int_equal(write(ends[1], page, sizeof(page)), sizeof(page));
	child = start_with_stderr(ends[1]);
	AWAIT((writer = blocked_writer(child_pid(child))));
	kill(writer, SIGKILL);
	assert_int_equal(read(ends[0], page, sizeof(page)), sizeof(page));
	assert_status(child, 7);
	assert_true(read(ends[0], page, sizeof(page) - 1) > 0);
	assert_contains(page, "the report died");
	close(ends[0]);
	close(ends[1]);
}

LIVE_MAIN()
