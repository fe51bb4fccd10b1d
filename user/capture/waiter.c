#include "capture/waiter.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "capture/compat.h"
#include "capture/job.h"

struct waiter {
	int poller, signals;
	sigset_t taken;
	GArray *processes; /* pidfds */
	unsigned exited;
	struct job *job; /* while the command lives */
	struct tracer *tracer;
	bool interrupted, ended_command;
};

static void add_source(const struct waiter *waiter, int fd, uint32_t flags, bool is_process)
{
	epoll_ctl(waiter->poller, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){.events = EPOLLIN | flags, .data.u32 = is_process});
}

static void choose_signals(sigset_t *signals, bool has_command)
{
	/* The last two would kill us at a failed write, which should be an error. */
	static const int taken[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ};
	struct sigaction hangup;

	if (has_command) {
		sigfillset(signals);
		return;
	}
	sigemptyset(signals);
	for (size_t i = 0; i < G_N_ELEMENTS(taken); i++)
		sigaddset(signals, taken[i]);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(signals, SIGHUP);
}

struct waiter *waiter_create(pid_t command, GError **error)
{
	struct waiter *waiter = g_new0(struct waiter, 1);

	choose_signals(&waiter->taken, command);
	pthread_sigmask(SIG_BLOCK, &waiter->taken, NULL);
	waiter->processes = g_array_new(FALSE, FALSE, sizeof(int));
	waiter->job = command ? job_create(command) : NULL;
	waiter->poller = epoll_create1(EPOLL_CLOEXEC);
	waiter->signals = signalfd(-1, &waiter->taken, SFD_CLOEXEC | SFD_NONBLOCK);
	if (waiter->poller < 0 || waiter->signals < 0) {
		recorder_fail(error, "cannot wait for events: %s.", g_strerror(errno));
		waiter_destroy(waiter);
		return NULL;
	}
	add_source(waiter, waiter->signals, 0, false);
	return waiter;
}

void waiter_destroy(struct waiter *waiter)
{
	if (!waiter)
		return;
	job_destroy(waiter->job);
	for (guint i = 0; i < waiter->processes->len; i++)
		close(g_array_index(waiter->processes, int, i));
	g_array_unref(waiter->processes);
	/* Those that came too late must not end us now. */
	while (sigtimedwait(&waiter->taken, NULL, &(struct timespec){0}) > 0)
		continue;
	pthread_sigmask(SIG_UNBLOCK, &waiter->taken, NULL);
	close(waiter->signals);
	close(waiter->poller);
	g_free(waiter);
}

bool waiter_add_process(struct waiter *waiter, pid_t pid, GError **error)
{
	int fd = pidfd_open(pid, 0);

	if (fd < 0 && errno == ESRCH)
		return recorder_fail(error, "there is no process %d. `pgrep NAME` finds a PID.",
				     pid);
	if (fd < 0 && compat_means_thread(errno))
		return recorder_fail(
			error, "%d is a thread, not a process. Give the Tgid in /proc/%d/status.",
			pid, pid);
	if (fd < 0)
		return recorder_fail(error, "cannot watch process %d: %s.", pid, g_strerror(errno));
	g_array_append_val(waiter->processes, fd);
	add_source(waiter, fd, EPOLLONESHOT, true);
	return true;
}

void waiter_set_tracer(struct waiter *waiter, struct tracer *tracer)
{
	waiter->tracer = tracer;
	if (tracer)
		add_source(waiter, tracer_ring_fd(tracer), EPOLLET, false);
}

static bool asks_for_end(int number)
{
	struct sigaction action;

	if (number == SIGHUP)
		return !sigaction(SIGHUP, NULL, &action) && action.sa_handler != SIG_IGN;
	return number == SIGINT || number == SIGTERM || number == SIGQUIT;
}

/* About our own children, writes and limits. */
static bool is_our_own(const struct signalfd_siginfo *signal)
{
	return signal->ssi_signo == SIGCHLD || signal->ssi_pid == (uint32_t)getpid() ||
	       (signal->ssi_signo == SIGXCPU && signal->ssi_code == SI_KERNEL);
}

static void take_signal(struct waiter *waiter, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;
	bool to_group = waiter->tracer && tracer_take_group_signal(waiter->tracer, number);

	if (is_our_own(signal))
		return;
	if (waiter->job) {
		job_pass_signal(waiter->job, signal, to_group);
		waiter->ended_command |=
			asks_for_end(number) && (signal->ssi_code != SI_KERNEL || number == SIGHUP);
	} else {
		waiter->interrupted |= asks_for_end(number);
	}
}

/* Ctrl-Z is the recorder's own again. */
static void end_job(struct waiter *waiter)
{
	sigset_t stop;

	g_clear_pointer(&waiter->job, job_destroy);
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
}

void waiter_wait(struct waiter *waiter, int milliseconds)
{
	struct epoll_event events[16];
	struct signalfd_siginfo signal;
	int count = epoll_wait(waiter->poller, events, G_N_ELEMENTS(events), milliseconds);

	/* Signals first: one that the command has just died of was meant for it. */
	while (count && read(waiter->signals, &signal, sizeof(signal)) == sizeof(signal))
		take_signal(waiter, &signal);
	for (int i = 0; i < count; i++)
		waiter->exited += events[i].data.u32;
	if (waiter->job && waiter_all_exited(waiter))
		end_job(waiter);
	else if (waiter->job)
		job_follow(waiter->job);
}

bool waiter_all_exited(const struct waiter *waiter)
{
	return waiter->processes->len && waiter->exited == waiter->processes->len;
}

bool waiter_interrupted(const struct waiter *waiter)
{
	return waiter->interrupted;
}

void waiter_forget_interrupt(struct waiter *waiter)
{
	waiter_wait(waiter, 0);
	waiter->interrupted = false;
}

bool waiter_ended_command(const struct waiter *waiter)
{
	return waiter->ended_command;
}
