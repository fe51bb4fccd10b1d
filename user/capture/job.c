#include "capture/job.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct job {
	pid_t command;
	int terminal; /* -1 without one */
	bool is_piped;
	bool is_asked_to_stop;
	int stop_signal; /* while the command is stopped */
};

static bool is_pipe(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISFIFO(status.st_mode);
}

struct job *job_create(pid_t command)
{
	struct job *job = g_new0(struct job, 1);

	job->command = command;
	job->terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	job->is_piped = is_pipe(STDOUT_FILENO) || is_pipe(STDERR_FILENO);
	return job;
}

void job_destroy(struct job *job)
{
	if (!job)
		return;
	if (tcgetpgrp(job->terminal) == job->command)
		tcsetpgrp(job->terminal, getpgrp());
	close(job->terminal);
	g_free(job);
}

/* A terminal signals its whole foreground group, but a hang-up goes to the session's leader. */
static bool terminal_sent_to_group(const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;

	if (signal->ssi_code != SI_KERNEL)
		return false;
	if (number == SIGHUP || number == SIGCONT)
		return getsid(0) != getpid();
	return number == SIGINT || number == SIGQUIT || number == SIGWINCH || number == SIGTSTP ||
	       number == SIGTTIN || number == SIGTTOU;
}

void job_pass_signal(struct job *job, const struct signalfd_siginfo *signal, bool to_group)
{
	int number = (int)signal->ssi_signo;
	pid_t group = getpgid(job->command);

	if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
		job->is_asked_to_stop = number != SIGCONT;
	if (signal->ssi_code == SI_QUEUE)
		sigqueue(job->command, number,
			 (union sigval){.sival_ptr = (void *)signal->ssi_ptr});
	else if (!to_group && !terminal_sent_to_group(signal))
		kill(job->command, number);
	else if (group != getpgrp())
		kill(group == job->command ? -group : job->command, number);
}

static void note_stop(struct job *job)
{
	siginfo_t change = {0};

	if (!waitid(P_PID, job->command, &change, WSTOPPED | WCONTINUED | WNOHANG) && change.si_pid)
		job->stop_signal = change.si_code == CLD_STOPPED ? change.si_status : 0;
}

/*
 * A shell makes a job's first process the leader of the foreground group, so a program that makes
 * a group of its own, as timeout does, keeps the terminal. The rest of a pipeline needs it too.
 */
static void pass_terminal(const struct job *job)
{
	if (!job->is_piped && getpgid(job->command) == job->command &&
	    tcgetpgrp(job->terminal) == getpid() && !tcsetpgrp(job->terminal, job->command))
		kill(-job->command, SIGCONT); /* it may have reached for the terminal already */
}

static bool is_awaited_by_shell(const struct job *job)
{
	pid_t foreground = tcgetpgrp(job->terminal);

	return getpgrp() == getpid() && getsid(0) != getpid() &&
	       (foreground == getpid() || foreground == job->command);
}

/* The signal waits, blocked, for a last look: a SIGCONT from then on discards it. */
static void stop_with_command(struct job *job)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, job->stop_signal);
	raise(job->stop_signal);
	note_stop(job);
	if (!job->stop_signal)
		sigtimedwait(&stop, NULL, &(struct timespec){0});
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	job->stop_signal = 0;
	job->is_asked_to_stop = false;
}

void job_follow(struct job *job)
{
	pass_terminal(job);
	note_stop(job);
	/* Whoever else stops the command, as a debugger does, would continue only the command. */
	if (job->stop_signal && (job->is_asked_to_stop || is_awaited_by_shell(job)))
		stop_with_command(job);
}
