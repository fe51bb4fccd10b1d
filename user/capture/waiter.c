#include "capture/waiter.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct waiter {
	int poller, signals, ring;
	GArray *processes; /* pidfds */
	unsigned exited;
	pid_t command;
	bool interrupted;
};

static void add_source(const struct waiter *waiter, int fd, uint32_t flags)
{
	epoll_ctl(waiter->poller, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){.events = EPOLLIN | flags, .data.fd = fd});
}

static void choose_signals(sigset_t *signals)
{
	/* The last two would kill us at a failed write, which should be an error. */
	static const int taken[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ};
	struct sigaction hangup;

	sigemptyset(signals);
	for (size_t i = 0; i < G_N_ELEMENTS(taken); i++)
		sigaddset(signals, taken[i]);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(signals, SIGHUP);
}

struct waiter *waiter_create(GError **error)
{
	struct waiter *waiter = g_new0(struct waiter, 1);
	sigset_t signals;

	choose_signals(&signals);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	waiter->processes = g_array_new(FALSE, FALSE, sizeof(int));
	waiter->ring = -1;
	waiter->poller = epoll_create1(EPOLL_CLOEXEC);
	waiter->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (waiter->poller < 0 || waiter->signals < 0) {
		recorder_fail(error, "cannot wait for events: %s.", g_strerror(errno));
		waiter_destroy(waiter);
		return NULL;
	}
	add_source(waiter, waiter->signals, 0);
	return waiter;
}

void waiter_destroy(struct waiter *waiter)
{
	sigset_t signals;

	if (!waiter)
		return;
	for (guint i = 0; i < waiter->processes->len; i++)
		close(g_array_index(waiter->processes, int, i));
	g_array_unref(waiter->processes);
	/* Those that came too late must not end us now. */
	choose_signals(&signals);
	while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
		continue;
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	close(waiter->signals);
	close(waiter->poller);
	g_free(waiter);
}

bool waiter_add_process(struct waiter *waiter, pid_t pid, bool is_command, GError **error)
{
	int fd = pidfd_open(pid, 0);

	if (fd < 0 && errno == ESRCH)
		return recorder_fail(error, "there is no process %d. `pgrep NAME` finds a PID.",
				     pid);
	if (fd < 0 && (errno == EINVAL || errno == ENOENT))
		return recorder_fail(
			error, "%d is a thread, not a process. Give the Tgid in /proc/%d/status.",
			pid, pid);
	if (fd < 0)
		return recorder_fail(error, "cannot watch process %d: %s.", pid, g_strerror(errno));
	g_array_append_val(waiter->processes, fd);
	add_source(waiter, fd, EPOLLONESHOT);
	if (is_command)
		waiter->command = pid;
	return true;
}

void waiter_add_ring(struct waiter *waiter, int fd)
{
	waiter->ring = fd;
	add_source(waiter, fd, EPOLLET);
}

static void take_signal(struct waiter *waiter)
{
	struct signalfd_siginfo info;
	int number;

	if (read(waiter->signals, &info, sizeof(info)) != sizeof(info))
		return;
	number = (int)info.ssi_signo;
	if (number == SIGPIPE || number == SIGXFSZ)
		return;
	/* The terminal's signals reach the command by themselves. */
	if (waiter->command && !waiter_all_exited(waiter) && info.ssi_code != SI_KERNEL)
		kill(waiter->command, number);
	if (number == SIGINT || number == SIGTERM ||
	    (!waiter->command && (number == SIGHUP || number == SIGQUIT)))
		waiter->interrupted = true;
}

void waiter_wait(struct waiter *waiter, int milliseconds)
{
	struct epoll_event events[16];
	int count = epoll_wait(waiter->poller, events, G_N_ELEMENTS(events), milliseconds);

	for (int i = 0; i < count; i++) {
		if (events[i].data.fd == waiter->signals)
			take_signal(waiter);
		else if (events[i].data.fd != waiter->ring)
			waiter->exited++;
	}
}

bool waiter_all_exited(const struct waiter *waiter)
{
	return waiter->processes->len && waiter->exited == waiter->processes->len;
}

bool waiter_interrupted(const struct waiter *waiter)
{
	return waiter->interrupted;
}
