/* The functions that start a child. Inside libc they reach execve() without passing exec.c. */
#include <errno.h>
#include <paths.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "heap/sampler/follow.h"
#include "heap/sampler/internal.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
/* system() holds off the first three, and the others come only from the program's own faults. */
#define QUIET_SIGNALS                                                                              \
	(SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGSEGV) |    \
	 SIGNAL_BIT(SIGBUS))

/* glibc's file action, which has had this form since its first version. */
struct file_action {
	enum { ACTION_CLOSE, ACTION_DUP2, ACTION_OPEN } kind;
	struct {
		int fd;
		char *path;
		int flags;
		mode_t mode;
	} largest;
};

struct spawn {
	pid_t *pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
	int result;
};

struct shell {
	const char *command;
	const char *mode; /* null for system() */
	int status;
	FILE *stream;
};

/* Any newer kind of action may be a chdir. */
static bool may_move(const posix_spawn_file_actions_t *actions)
{
	for (int i = 0; actions && i < actions->__used; i++)
		if (((const struct file_action *)actions->__actions)[i].kind > ACTION_OPEN)
			return true;
	return false;
}

/* File actions have effects, so only a failure that may be our doing earns a second try. */
static bool attempt_spawn(const struct exec_plan *plan, const char *path, char **environment,
			  void *context)
{
	struct spawn *spawn = context;

	spawn->result = next_functions()->posix_spawn(
		spawn->pid, path, spawn->actions, spawn->attributes, plan->arguments, environment);
	return spawn->result != E2BIG;
}

static bool try_spawn(struct spawn *spawn, struct exec_plan plan)
{
	if (!follows(plan.file))
		return false;
	plan.may_move = may_move(spawn->actions);
	return follow(&plan, attempt_spawn, spawn);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path,
			 const posix_spawn_file_actions_t *file_actions,
			 const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	struct spawn spawn = {pid, file_actions, attrp, 0};

	if (try_spawn(&spawn, (struct exec_plan){path, argv, envp, .searches = false}))
		return spawn.result;
	return next_functions()->posix_spawn(pid, path, file_actions, attrp, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file,
			  const posix_spawn_file_actions_t *file_actions,
			  const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	struct spawn spawn = {pid, file_actions, attrp, 0};

	if (try_spawn(&spawn, (struct exec_plan){file, argv, envp, .searches = true}))
		return spawn.result;
	return next_functions()->posix_spawnp(pid, file, file_actions, attrp, argv, envp);
}

static bool attempt_shell(const struct exec_plan *plan, const char *path, char **environment,
			  void *context)
{
	struct shell *shell = context;

	(void)path;
	environ = environment;
	if (shell->mode)
		shell->stream = next_functions()->popen(shell->command, shell->mode);
	else
		shell->status = next_functions()->system(shell->command);
	environ = (char **)plan->environment;
	return true;
}

/* These take no environment but `environ`, so no thread and no handler may see it meanwhile. */
static bool try_shell(struct shell *shell)
{
	char *arguments[] = {(char *)shell->command, NULL};

	if (!shell->command || !follows(_PATH_BSHELL))
		return false;
	if (__libc_single_threaded)
		return follow(&(struct exec_plan){_PATH_BSHELL, arguments, environ,
						  .harmful_handlers = ~QUIET_SIGNALS},
			      attempt_shell, shell);
	sampler_report(SAMPLER_REFUSAL, SAMPLING_UNSURE, 0, 0);
	return false;
}

EXPORTED int system(const char *command)
{
	struct shell shell = {.command = command};

	return try_shell(&shell) ? shell.status : next_functions()->system(command);
}

EXPORTED FILE *popen(const char *command, const char *modes)
{
	struct shell shell = {.command = command, .mode = modes};

	return try_shell(&shell) ? shell.stream : next_functions()->popen(command, modes);
}
