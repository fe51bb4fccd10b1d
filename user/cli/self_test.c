#include "cli/self_test.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/recorder.h"
#include "cli/input.h"
#include "rssblame.h"

#define BLOCK_BYTES (INT64_C(4) << 20)
/* The first round faults in the code that measures, so that the second disturbs nothing. */
#define ROUNDS 2
#define LAST_MARK "@measured#2"

static int64_t read_own_rss(void)
{
	char text[4096] = "";
	int fd = open("/proc/self/smaps_rollup", O_RDONLY | O_CLOEXEC);
	const char *line = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "\nRss:") : NULL;

	close(fd);
	return line ? strtoll(line + strlen("\nRss:"), NULL, 10) * 1024 : -1;
}

/* Each round keeps half of a private block and half of a shared one. */
G_NORETURN static void run_workload(int channel)
{
	static const int sharing[] = {MAP_PRIVATE, MAP_SHARED};
	int64_t rss = -1;
	char go;

	if (read(channel, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	for (int round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < G_N_ELEMENTS(sharing); i++) {
			char *block = mmap(NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE,
					   sharing[i] | MAP_ANONYMOUS, -1, 0);

			if (block == MAP_FAILED)
				_exit(EXIT_FAILURE);
			munmap(memset(block, 1, BLOCK_BYTES), BLOCK_BYTES / 2);
		}
		rssblame_mark("measured");
		rss = read_own_rss();
	}
	_exit(write(channel, &rss, sizeof(rss)) == sizeof(rss) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool start_workload(void *channel, GError **error)
{
	return send(*(int *)channel, "", 1, MSG_NOSIGNAL) > 0 ||
	       recorder_fail(error, "cannot start the workload: %s.", g_strerror(errno));
}

static bool record_workload(pid_t pid, int channel, int trace, bool verbose, GError **error)
{
	g_autoptr(GArray) pids =
		g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(pid)), &pid, 1);
	struct recorder_options options = {.target = {.kind = TARGET_PIDS, .pids = pids},
					   .verbose = verbose};
	struct recorder_observer observer = {.context = &channel, .begun = start_workload};
	struct recorder *recorder = recorder_create(&options, error);
	bool recorded = recorder && recorder_run(recorder, trace, &observer, error);

	recorder_destroy(recorder);
	return recorded;
}

static bool compare(int trace, int64_t kernel_bytes, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", trace);
	struct query query = {.at = cli_time("--at", LAST_MARK)};
	g_auto(Input) input = {.path = path, .no_limits = true};
	const struct result *result;
	int64_t owned = 0;

	if (!input_open(&input, error))
		return false;
	result = query_observe(input.replay, &input.instants, &query, error);
	if (!result || !replay_run(input.replay, error))
		return false;
	for (guint i = 0; i < result->rows->len; i++) {
		const struct row *row = &g_array_index(result->rows, struct row, i);

		owned += row->stack >= STACK_FIRST_FREE ? row->bytes : 0;
	}
	if (result->total == kernel_bytes && owned >= ROUNDS * BLOCK_BYTES)
		return true;
	return recorder_fail(error,
			     "the report has %" PRId64 " bytes, %" PRId64 " of them with a stack, "
			     "where the kernel counts %" PRId64 ". Do not trust rssblame on this "
			     "kernel, and please report it with the output of `uname -a`.",
			     result->total, owned, kernel_bytes);
}

bool self_test_run(bool verbose, int64_t *resident_bytes, GError **error)
{
	int trace = memfd_create("self-test", MFD_CLOEXEC), ends[2];
	bool passed;
	pid_t pid;

	if (trace < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ||
	    (pid = fork()) < 0)
		return recorder_fail(error, "cannot start a workload: %s.", g_strerror(errno));
	if (!pid) {
		close(ends[0]);
		run_workload(ends[1]);
	}
	close(ends[1]);
	passed = record_workload(pid, ends[0], trace, verbose, error);
	if (passed &&
	    (read(ends[0], resident_bytes, sizeof(*resident_bytes)) <= 0 || *resident_bytes < 0))
		passed = recorder_fail(error, "cannot read the kernel's figure. Mount /proc.");
	passed = passed && compare(trace, *resident_bytes, error);
	close(ends[0]);
	close(trace);
	waitpid(pid, NULL, 0);
	return passed;
}
