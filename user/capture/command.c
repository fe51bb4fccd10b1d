#include "capture/command.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNAL_STATUS 128

struct command {
	char *name;
	pid_t pid;
	int channel; /* takes the word to go, and brings back the errno of a failed exec */
	int status;  /* -1 until it is reaped */
};

static bool fail_to_run(const char *name, int cause, GError **error)
{
	if (cause == ENOENT && !strchr(name, '/'))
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

/* Catches the usual mistakes before an earlier trace is moved aside. */
static bool check_program(const char *name, GError **error)
{
	g_autofree char *path = g_find_program_in_path(name);

	return path ||
	       fail_to_run(name, strchr(name, '/') && !access(name, F_OK) ? EACCES : ENOENT, error);
}

static const struct passwd *find_user(const char *name, GError **error)
{
	const struct passwd *user = getpwnam(name);
	static struct passwd nameless;
	guint64 uid;

	if (user)
		return user;
	if (!g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32 - 1, &uid, NULL)) {
		recorder_fail(error, "there is no user %s. Give --run-as a name or a number.",
			      name);
		return NULL;
	}
	user = getpwuid(uid);
	nameless = (struct passwd){.pw_uid = uid, .pw_gid = uid};
	return user ? user : &nameless;
}

static bool become(const struct passwd *user)
{
	if (user->pw_name) {
		setenv("HOME", user->pw_dir, 1);
		setenv("USER", user->pw_name, 1);
		setenv("LOGNAME", user->pw_name, 1);
	}
	return !(user->pw_name ? initgroups(user->pw_name, user->pw_gid) : setgroups(0, NULL)) &&
	       !setgid(user->pw_gid) && !setuid(user->pw_uid);
}

G_NORETURN static void run_child(int channel, char **arguments, const struct passwd *user)
{
	char go;
	int cause;

	if (read(channel, &go, 1) != 1)
		_exit(RECORDER_ERROR_FAILED);
	if (!user || become(user))
		execvp(arguments[0], arguments);
	cause = errno;
	send(channel, &cause, sizeof(cause), MSG_NOSIGNAL);
	_exit(RECORDER_ERROR_NOT_EXECUTABLE);
}

struct command *command_create(char **arguments, const char *run_as, GError **error)
{
	const struct passwd *user = NULL;
	struct command *command;
	int ends[2];
	pid_t pid;

	if (!check_program(arguments[0], error) || (run_as && !(user = find_user(run_as, error))))
		return NULL;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) || (pid = fork()) < 0) {
		recorder_fail(error, "cannot start %s: %s.", arguments[0], g_strerror(errno));
		return NULL;
	}
	if (!pid) {
		close(ends[0]);
		run_child(ends[1], arguments, user);
	}
	close(ends[1]);
	/* If we inherited this as ignored, the command's status would be thrown away. */
	(void)signal(SIGCHLD, SIG_DFL);
	command = g_new(struct command, 1);
	*command = (struct command){g_strdup(arguments[0]), pid, ends[0], -1};
	return command;
}

void command_destroy(struct command *command)
{
	if (!command)
		return;
	close(command->channel);
	g_free(command->name);
	g_free(command);
}

pid_t command_pid(const struct command *command)
{
	return command->pid;
}

bool command_start(struct command *command, GError **error)
{
	int cause;

	send(command->channel, "", 1, MSG_NOSIGNAL);
	return read(command->channel, &cause, sizeof(cause)) != sizeof(cause) ||
	       fail_to_run(command->name, cause, error);
}

int command_wait(struct command *command)
{
	int status;

	if (command->status >= 0)
		return command->status;
	if (TEMP_FAILURE_RETRY(waitpid(command->pid, &status, 0)) < 0)
		return RECORDER_ERROR_FAILED;
	command->status =
		WIFSIGNALED(status) ? SIGNAL_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
	return command->status;
}
