/*
 * The exec functions. Each tries with the sampler first, and then makes the program's own call, so
 * that any search, fallback and errno are libc's.
 */
#include <alloca.h>
#include <stdarg.h>
#include <string.h>

#include "heap/exec/files.h"
#include "heap/sampler/follow.h"
#include "heap/sampler/internal.h"

struct exec_at {
	int folder;
	const char *path;
	int flags;
};

static bool attempt_path(const struct exec_plan *plan, const char *path, char **environment,
			 void *unused)
{
	(void)unused;
	next_functions()->execve(path, plan->arguments, environment);
	return false;
}

static void try_path(const char *file, char *const *arguments, char *const *environment,
		     bool searches)
{
	if (follows(file))
		follow(&(struct exec_plan){file, arguments, environment, .searches = searches},
		       attempt_path, NULL);
}

static bool attempt_at(const struct exec_plan *plan, const char *checked, char **environment,
		       void *context)
{
	const struct exec_at *at = context;

	(void)checked;
	next_functions()->execveat(at->folder, at->path, plan->arguments, environment, at->flags);
	return false;
}

/* The check takes a path, so it gets one that leads through /proc. */
__attribute__((noinline)) static void try_at(struct exec_at at, char *const *arguments,
					     char *const *environment)
{
	struct exec_plan plan = {at.path, arguments, environment, .searches = false};
	size_t length = strlen(at.path);

	if (at.folder >= 0 && at.path[0] != '/' && length < EXEC_PATH_BYTES) {
		char *path = alloca(DESCRIPTOR_PATH_BYTES + 1 + length);

		stpcpy(stpcpy(descriptor_path(path, at.folder), length ? "/" : ""), at.path);
		plan.file = path;
	}
	follow(&plan, attempt_at, &at);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
	try_path(path, argv, envp, false);
	return next_functions()->execve(path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
	try_path(path, argv, environ, false);
	return next_functions()->execv(path, argv);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
	try_path(file, argv, environ, true);
	return next_functions()->execvp(file, argv);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
	try_path(file, argv, envp, true);
	return next_functions()->execvpe(file, argv, envp);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
	if (follows(""))
		try_at((struct exec_at){fd, "", AT_EMPTY_PATH}, argv, envp);
	return next_functions()->fexecve(fd, argv, envp);
}

EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
	if (follows(path))
		try_at((struct exec_at){fd, path, flags}, argv, envp);
	return next_functions()->execveat(fd, path, argv, envp, flags);
}

/* Like libc's, it calls no function that the program itself may have replaced. */
static int exec_list(const char *file, const char *first, va_list *rest, bool searches,
		     bool has_environment)
{
	char *const *environment = environ;
	size_t count = 1;
	char **arguments;
	va_list counted;

	va_copy(counted, *rest);
	while (va_arg(counted, char *))
		count++;
	va_end(counted);
	arguments = alloca((count + 1) * sizeof(*arguments));
	arguments[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		arguments[i] = va_arg(*rest, char *);
	if (has_environment)
		environment = va_arg(*rest, char *const *);
	try_path(file, arguments, environment, searches);
	return searches ? next_functions()->execvp(file, arguments)
			: next_functions()->execve(file, arguments, environment);
}

EXPORTED int execl(const char *path, const char *arg, ...)
{
	va_list rest;
	int result;

	va_start(rest, arg);
	result = exec_list(path, arg, &rest, false, false);
	va_end(rest);
	return result;
}

EXPORTED int execle(const char *path, const char *arg, ...)
{
	va_list rest;
	int result;

	va_start(rest, arg);
	result = exec_list(path, arg, &rest, false, true);
	va_end(rest);
	return result;
}

EXPORTED int execlp(const char *file, const char *arg, ...)
{
	va_list rest;
	int result;

	va_start(rest, arg);
	result = exec_list(file, arg, &rest, true, false);
	va_end(rest);
	return result;
}
