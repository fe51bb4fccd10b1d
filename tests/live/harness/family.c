#include "family.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "live.h"

/* Our shares are rounded to bytes, once for each run of pages. */
#define ROUNDING 256

static void close_fd(void *fd)
{
	close(GPOINTER_TO_INT(fd));
}

static int open_fifo(const char *path)
{
	int fd;

	mkfifo(path, 0600);
	fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	assert_true(fd >= 0);
	keep(GINT_TO_POINTER(fd), close_fd);
	return fd;
}

struct family *family_create(void)
{
	struct family *family = keep(g_new0(struct family, 1), g_free);

	family->size = 1;
	family->done = open_fifo("done");
	for (int i = 0; i < FAMILY_LIMIT; i++)
		family->orders[i] = open_fifo(text("orders-%d", i));
	return family;
}

static pid_t send_order(struct family *family, int member, const char *line)
{
	struct pollfd done = {.fd = family->done, .events = POLLIN};
	pid_t answer;

	assert_int_equal(write(family->orders[member], line, strlen(line)), strlen(line));
	AWAIT(poll(&done, 1, 100) > 0 && read(family->done, &answer, sizeof(answer)) > 0);
	if (answer < 0)
		live_fail("member %d could not %s", member, line);
	return answer;
}

void order(struct family *family, int member, const char *format, ...)
{
	g_auto(GStrv) lines = g_strsplit(FORMATTED(format), ";", 0);

	for (char **line = lines; *line; line++)
		family->pids[member] = send_order(family, member, *line);
}

int family_fork(struct family *family, int parent)
{
	int child = family->size++;

	assert_true(child < FAMILY_LIMIT);
	family->pids[child] = send_order(family, parent, text("fork a 0 0 %d", child));
	/* The child has answered, and the fork may not have returned yet. */
	AWAIT(kernel_state(family->pids[parent]) == 'S');
	return child;
}

void family_kill(struct family *family, int member)
{
	kill(family->pids[member], SIGKILL);
	AWAIT(strchr("Z", kernel_state(family->pids[member])));
	family->pids[member] = 0;
}

static int64_t rollup_figure(pid_t pid, const char *field)
{
	const char *line = pid ? strstr(kernel_file(pid, "smaps_rollup"), field) : NULL;

	return line ? g_ascii_strtoll(line + strlen(field), NULL, 10) * (int64_t)KIB : 0;
}

/* Describes the first difference, or is NULL. */
static const char *compare_kind(const struct recording *recording, const struct family *family,
				const char *mark, const char *kind, const char *field)
{
	bool with_swap = family->counts_swap && g_str_equal(kind, "anon");
	const char *lines = folded(recording, "--metric %s --by process --at @%s --kind %s",
				   with_swap ? "real" : "proportional", mark, kind);

	for (int i = 0; i < family->size; i++) {
		pid_t pid = family->pids[i];
		int64_t kernel = rollup_figure(pid, field) +
				 (with_swap ? rollup_figure(pid, "SwapPss:") : 0);
		int64_t ours = folded_through(lines, text("[pid %d]", pid));

		if (ours < kernel - ROUNDING ||
		    ours > kernel + (1 + with_swap) * (int64_t)KIB + ROUNDING)
			return text("at @%s, member %d has %" PRId64 " bytes, and %s %" PRId64
				    ": %+.2f pages",
				    mark, i, ours, field, kernel, (double)(ours - kernel) / PAGE);
	}
	return NULL;
}

static const char *compare(const struct recording *recording, const struct family *family,
			   const char *mark)
{
	for (int i = 0; i < family->size; i++)
		AWAIT(!family->pids[i] || kernel_state(family->pids[i]) == 'S');
	rssblame("mark %s", mark);
	recording_await_mark(recording, mark);
	return compare_kind(recording, family, mark, "anon", "Pss_Anon:")
		       ?: compare_kind(recording, family, mark, "shmem", "Pss_Shmem:");
}

void assert_pss(const struct recording *recording, const struct family *family, const char *mark)
{
	const char *difference = compare(recording, family, mark);

	if (difference)
		live_fail("%s", difference);
}

void await_pss(const struct recording *recording, const struct family *family, const char *mark)
{
	int64_t deadline = live_deadline();
	const char *difference;

	for (int try = 0; (difference = compare(recording, family, text("%s_%d", mark, try)));
	     try++)
		live_pause(deadline, difference);
}
