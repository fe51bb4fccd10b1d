#include "capture/command.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "capture/running.h"
#include "capture/sudo.h"
#include "heap/exec/check.h"
#include "symbols/files/descriptors.h"

struct user {
	uid_t uid;
	gid_t gid;
	char *name, *home; /* a user who has only a number has no home */
};

/* The word to go. */
struct order {
	bool stdout_to_stderr;
	struct handover handover; /* its mean is 0 if there is none */
};

/* Sent before each attempt to exec, and after the last has failed. */
struct answer {
	enum sampling sampling;
	int cause;
};

struct launch {
	char *name;
	struct user user;
	bool changes_user;
	GArray *inherited; /* descriptors */
	pid_t pid;
	int channel; /* takes the order, and brings back the answers */
	enum sampling sampling;
	int status; /* -1 until it is reaped */
};

static bool fail_to_run(const struct launch *command, int cause, GError **error)
{
	const char *name = command->name;

	if (cause == EACCES && command->user.uid)
		g_set_error(error, RECORDER_ERROR, RECORDER_ERROR_NOT_EXECUTABLE,
			    "cannot run %s as %s: %s. Check its path and its mode, or give "
			    "--run-as root.",
			    name, command->user.name, g_strerror(cause));
	else if (cause == ENOENT && !strchr(name, '/'))
		g_set_error(error, RECORDER_ERROR, RECORDER_ERROR_NOT_FOUND,
			    "cannot run %s: command not found. Check the name, or give its whole "
			    "path, as sudo has a PATH of its own.",
			    name);
	else
		g_set_error(error, RECORDER_ERROR,
			    cause == ENOENT ? RECORDER_ERROR_NOT_FOUND
					    : RECORDER_ERROR_NOT_EXECUTABLE,
			    "cannot run %s: %s. Check its path, its mode and its interpreter.",
			    name, g_strerror(cause));
	return false;
}

/* Catches the usual mistakes before the tracer is loaded. */
static bool check_program(const struct launch *command, GError **error)
{
	const char *name = command->name;
	g_autofree char *path = g_find_program_in_path(name);

	return path ||
	       fail_to_run(command, strchr(name, '/') && !access(name, F_OK) ? EACCES : ENOENT,
			   error);
}

static struct user user_of(const struct passwd *entry, uid_t uid)
{
	if (!entry)
		return (struct user){uid, uid, g_strdup_printf("user %u", uid), NULL};
	return (struct user){entry->pw_uid, entry->pw_gid, g_strdup(entry->pw_name),
			     g_strdup(entry->pw_dir)};
}

static bool find_user(struct user *user, const char *name, GError **error)
{
	const struct passwd *entry = getpwnam(name);
	guint64 uid = 0;

	if (!entry && !g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32 - 1, &uid, NULL))
		return recorder_fail(
			error, "there is no user %s. Give --run-as a name or a number.", name);
	*user = user_of(entry ? entry : getpwuid(uid), uid);
	return true;
}

static bool choose_user(struct launch *command, const char *run_as, GError **error)
{
	struct sudo_user caller = {geteuid(), getegid()};

	command->changes_user = run_as || (sudo_user(&caller) && caller.uid);
	if (run_as)
		return find_user(&command->user, run_as, error);
	command->user = user_of(getpwuid(caller.uid), caller.uid);
	command->user.gid = caller.gid;
	return true;
}

/* A pipe with no name, or the terminal that sudo or top made for this one run. */
static bool is_transient(int fd, const struct stat *stream)
{
	pid_t session = tcgetsid(fd);
	g_autofree char *leader = session > 0 ? running_name(session) : NULL;
	struct statfs system;

	if (S_ISFIFO(stream->st_mode))
		return !fstatfs(fd, &system) && system.f_type == PIPEFS_MAGIC;
	return leader && major(stream->st_rdev) == UNIX98_PTY_SLAVE_MAJOR &&
	       (session == getppid() || g_str_has_prefix(leader, "sudo"));
}

/* Only the owner of a stream can open it again, as /dev/stderr or the like. */
static void hand_over_streams(const struct user *user)
{
	struct stat stream;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (!fstat(fd, &stream) && !stream.st_uid && is_transient(fd, &stream) &&
		    fchown(fd, user->uid, -1))
			return;
}

static bool become(const struct user *user)
{
	hand_over_streams(user);
	if (user->home) {
		setenv("HOME", user->home, 1);
		setenv("USER", user->name, 1);
		setenv("LOGNAME", user->name, 1);
	}
	return !(user->home ? initgroups(user->name, user->gid) : setgroups(0, NULL)) &&
	       !setgid(user->gid) && !setuid(user->uid);
}

static void answer(int channel, enum sampling sampling, int cause)
{
	send(channel, &(struct answer){sampling, cause}, sizeof(struct answer), MSG_NOSIGNAL);
}

/* Returns only if the command has to do without the sampler, with the reason. */
static enum sampling exec_sampled(const struct handover *handover, int channel, char **arguments)
{
	struct exec_plan plan = {arguments[0], arguments, environ, .searches = true};
	char path[EXEC_PATH_BYTES];
	enum sampling verdict = exec_check(handover, &plan, path);
	g_autofree void *space = g_malloc(handover_size(environ));

	if (verdict != SAMPLING_ON && verdict != SAMPLING_NONE)
		return verdict;
	if (verdict == SAMPLING_ON) {
		answer(channel, SAMPLING_ON, 0);
		execve(path, arguments, handover_add(handover, environ, space));
	}
	return SAMPLING_UNSURE;
}

G_NORETURN static void run_child(const struct launch *command, int channel, char **arguments)
{
	enum sampling sampling = SAMPLING_UNAVAILABLE;
	struct order order;

	if (read(channel, &order, sizeof(order)) != sizeof(order))
		_exit(RECORDER_ERROR_FAILED);
	if (order.stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (!command->changes_user || become(&command->user)) {
		if (order.handover.mean)
			sampling = exec_sampled(&order.handover, channel, arguments);
		answer(channel, sampling, 0);
		execvp(arguments[0], arguments);
	}
	answer(channel, sampling, errno);
	_exit(RECORDER_ERROR_NOT_EXECUTABLE);
}

static GArray *list_inherited(void)
{
	GArray *fds = list_numbers("/proc/self/fd");

	for (guint i = fds->len; i-- > 0;)
		if (g_array_index(fds, int, i) == STDERR_FILENO ||
		    fcntl(g_array_index(fds, int, i), F_GETFD))
			g_array_remove_index_fast(fds, i);
	return fds;
}

static bool fork_child(struct launch *command, char **arguments, GError **error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) || (command->pid = fork()) < 0)
		return recorder_fail(error, "cannot start %s: %s.", command->name,
				     g_strerror(errno));
	if (!command->pid) {
		close(ends[0]);
		run_child(command, ends[1], arguments);
	}
	close(ends[1]);
	command->channel = ends[0];
	/* If we inherited this as ignored, the command's status would be thrown away. */
	(void)signal(SIGCHLD, SIG_DFL);
	return true;
}

struct launch *command_create(char **arguments, const char *run_as, GError **error)
{
	struct launch *command = g_new(struct launch, 1);

	*command = (struct launch){.name = g_strdup(arguments[0]),
				   .inherited = list_inherited(),
				   .channel = -1,
				   .status = -1};
	if (!check_program(command, error) || !choose_user(command, run_as, error) ||
	    !fork_child(command, arguments, error))
		g_clear_pointer(&command, command_destroy);
	return command;
}

void command_destroy(struct launch *command)
{
	if (!command)
		return;
	close(command->channel);
	g_array_unref(command->inherited);
	g_free(command->user.home);
	g_free(command->user.name);
	g_free(command->name);
	g_free(command);
}

pid_t command_pid(const struct launch *command)
{
	return command->pid;
}

const char *command_user(const struct launch *command)
{
	return command->user.name;
}

/* When the command closes a pipe, the other end must see that. */
static void let_go_of_inherited(const struct launch *command)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (guint i = 0; i < command->inherited->len; i++)
		dup2(null, g_array_index(command->inherited, int, i));
	close(null);
}

bool command_start(struct launch *command, bool stdout_to_stderr, const struct handover *handover,
		   GError **error)
{
	struct order order = {stdout_to_stderr, handover ? *handover : (struct handover){0}};
	struct answer last = {SAMPLING_UNSURE, 0};
	ssize_t length = send(command->channel, &order, sizeof(order), MSG_NOSIGNAL);

	while (length > 0)
		length = read(command->channel, &last, sizeof(last));
	/* It resets the connection if it dies with the order unread. */
	if (length < 0) {
		g_set_error(error, RECORDER_ERROR, RECORDER_ERROR_INTERRUPTED,
			    "a signal ended %s before it could start.", command->name);
		return false;
	}
	if (last.cause)
		return fail_to_run(command, last.cause, error);
	command->sampling = last.sampling;
	let_go_of_inherited(command);
	return true;
}

enum sampling command_sampling(const struct launch *command)
{
	return command->sampling;
}

void command_cancel(struct launch *command)
{
	shutdown(command->channel, SHUT_WR);
}

int command_wait(struct launch *command)
{
	if (command->status < 0 &&
	    TEMP_FAILURE_RETRY(waitpid(command->pid, &command->status, 0)) < 0)
		command->status = W_EXITCODE(RECORDER_ERROR_FAILED, 0);
	return command->status;
}
