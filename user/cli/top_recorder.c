#include "cli/top_recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/record_messages.h"
#include "cli/target_options.h"
#include "text/escape.h"
#include "trace/segments/keeper.h"

enum { KEPT_OUTPUT_BYTES = 64 << 10, PIPE_BYTES = 1 << 20 };
/* How long a command may take to end before the user is told what holds things up. */
enum { PATIENCE_MILLISECONDS = 2000 };

/* What was redirected stays so. A command that reads the terminal finds the end of its input. */
static void move_to_terminal(int terminal)
{
	int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

	setsid();
	ioctl(terminal, TIOCSCTTY, 0);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(fd == STDIN_FILENO ? null : terminal, fd);
	close(null);
}

static bool on_ready(void *target, const struct recorder_start *start, GError **error G_GNUC_UNUSED)
{
	say_if_no_match(target, start);
	return true;
}

static int record(const struct recorder_options *options, int trace_fd)
{
	struct recorder_observer observer = {(void *)&options->target, .ready = on_ready};
	g_autoptr(GError) error = NULL;
	struct recorder *recorder = recorder_create(options, &error);
	struct keeper *keeper =
		recorder ? keeper_create(&(struct keeper_options){.fd = trace_fd, .restarts = true},
					 &error)
			 : NULL;
	int failure, status;

	if (keeper) {
		recorder_set_keeper(recorder, keeper);
		recorder_run(recorder, trace_fd, &observer, &error);
	}
	failure = error ? recorder_failure_status(error) : 0;
	keeper_destroy(keeper);
	close(trace_fd);
	status = recorder ? shell_status(recorder_wait(recorder)) : 0;
	recorder_destroy(recorder);
	return failure ? failure : status;
}

static bool open_terminal(int *ours, int *theirs)
{
	struct termios modes;

	if (openpty(ours, theirs, NULL, NULL, NULL) || tcgetattr(*theirs, &modes))
		return false;
	modes.c_oflag &= ~OPOST;
	return !tcsetattr(*theirs, TCSANOW, &modes) && !fcntl(*theirs, F_SETFD, FD_CLOEXEC) &&
	       !fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static bool take_signals(struct top_recorder *recorder, sigset_t *old_mask)
{
	/* Any other would end us with the terminal still in our modes. */
	static const int harmless[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH, SIGURG};
	sigset_t mask;

	sigfillset(&mask);
	for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++)
		sigdelset(&mask, harmless[i]);
	sigprocmask(SIG_BLOCK, &mask, old_mask);
	signal(SIGCHLD, SIG_DFL); /* if ignored, it would not arrive */
	recorder->signal_fd = signalfd(-1, &mask, SFD_NONBLOCK);
	return recorder->signal_fd >= 0;
}

struct top_recorder *top_recorder_create(const struct recorder_options *options, GError **error)
{
	g_autoptr(TopRecorder) recorder = g_new(struct top_recorder, 1);
	int trace_pipe[2] = {-1, -1}, terminal = -1;
	sigset_t old_mask;

	*recorder = (struct top_recorder){
		-1, -1, -1, -1, options->target.kind == TARGET_COMMAND, g_string_new(NULL), 0};
	if (take_signals(recorder, &old_mask) && open_terminal(&recorder->output_fd, &terminal) &&
	    !pipe2(trace_pipe, O_CLOEXEC))
		recorder->pid = fork();
	recorder->trace_fd = trace_pipe[0];
	if (!recorder->pid) {
		top_recorder_destroy(g_steal_pointer(&recorder));
		move_to_terminal(terminal);
		sigprocmask(SIG_SETMASK, &old_mask, NULL);
		_exit(record(options, trace_pipe[1]));
	}
	if (recorder->pid < 0)
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot start the recorder: %s.", g_strerror(errno));
	/* Room for what comes while the screen is drawn. A smaller pipe works too. */
	fcntl(recorder->trace_fd, F_SETPIPE_SZ, PIPE_BYTES);
	close(trace_pipe[1]);
	close(terminal);
	return recorder->pid < 0 ? NULL : g_steal_pointer(&recorder);
}

void top_recorder_destroy(struct top_recorder *recorder)
{
	if (!recorder)
		return;
	close(recorder->trace_fd);
	close(recorder->output_fd);
	close(recorder->signal_fd);
	g_string_free(recorder->output, TRUE);
	g_free(recorder);
}

/* Reads once, and closes the descriptor at its end, so that poll() passes over it. */
static size_t read_some(int *fd, char *buffer, size_t size)
{
	ssize_t length = *fd < 0 ? 0 : read(*fd, buffer, size);

	if (length > 0)
		return length;
	if (*fd >= 0 && (!length || errno != EAGAIN)) {
		close(*fd);
		*fd = -1;
	}
	return 0;
}

void top_recorder_read_output(struct top_recorder *recorder)
{
	GString *output = recorder->output;
	char buffer[KEPT_OUTPUT_BYTES];
	size_t length = read_some(&recorder->output_fd, buffer, sizeof(buffer));

	for (char *nul = buffer; (nul = memchr(nul, 0, buffer + length - nul));)
		*nul = ' ';
	g_string_append_len(output, buffer, (gssize)length);
	if (output->len > KEPT_OUTPUT_BYTES) {
		recorder->dropped_output += output->len - KEPT_OUTPUT_BYTES;
		g_string_erase(output, 0, (gssize)(output->len - KEPT_OUTPUT_BYTES));
	}
}

bool top_recorder_read_signals(const struct top_recorder *recorder)
{
	struct signalfd_siginfo signal;
	bool asked = false;

	while (read(recorder->signal_fd, &signal, sizeof(signal)) == sizeof(signal))
		asked |= signal.ssi_signo != SIGCHLD;
	return asked;
}

/* As plain text, since a command that was cut short leaves the terminal in modes of its own. */
static bool pass_output_on(struct top_recorder *recorder, int terminal)
{
	GString *output = recorder->output;
	g_auto(GStrv) lines = g_strsplit(output->str, "\n", -1);
	bool written = output->len;

	for (char **line = lines; *line; line++) {
		g_autofree char *plain = plain_text(*line);

		dprintf(terminal, "%s%s", plain, line[1] ? "\n" : "");
	}
	g_string_truncate(output, 0);
	return written;
}

/* False if nothing happened for a while. */
static bool await_child(struct top_recorder *recorder, int timeout)
{
	struct pollfd sources[] = {{recorder->trace_fd, POLLIN, 0},
				   {recorder->output_fd, POLLIN, 0},
				   {recorder->signal_fd, POLLIN, 0}};
	char discarded[PIPE_BUF];
	int ready = poll(sources, G_N_ELEMENTS(sources), timeout);

	if (sources[0].revents)
		read_some(&recorder->trace_fd, discarded, sizeof(discarded));
	top_recorder_read_output(recorder);
	return ready;
}

int top_recorder_finish(struct top_recorder *recorder, int terminal, bool stop)
{
	int status = 0, timeout = recorder->has_command ? PATIENCE_MILLISECONDS : -1;
	unsigned requests = 0;

	if (recorder->dropped_output)
		cli_message("the first %" PRIu64 " bytes of output were not kept. To keep all, "
			    "redirect it to a file.",
			    recorder->dropped_output);
	while (!waitpid(recorder->pid, &status, WNOHANG)) {
		/* The recorder passes SIGTERM on to its command. */
		if (stop && requests++)
			kill(-recorder->pid, SIGKILL);
		else if (stop)
			kill(recorder->pid, SIGTERM);
		pass_output_on(recorder, terminal);
		if (!await_child(recorder, timeout)) {
			cli_message("waiting for the command to end. Ctrl-C %s it.",
				    requests ? "kills" : "ends");
			timeout = -1;
		}
		stop = top_recorder_read_signals(recorder);
	}
	pass_output_on(recorder, terminal);
	do
		top_recorder_read_output(recorder);
	while (pass_output_on(recorder, terminal));
	return shell_status(status);
}
