/* Passes the sampler on to the programs that this one runs. */
#pragma once

#include <spawn.h>

#include "heap/exec/check.h"

/* What we stand in for: libc's functions, or those of a library that was preloaded after us. */
struct exec_functions {
	int (*execve)(const char *, char *const *, char *const *);
	int (*execv)(const char *, char *const *);
	int (*execvp)(const char *, char *const *);
	int (*execvpe)(const char *, char *const *, char *const *);
	int (*fexecve)(int, char *const *, char *const *);
	int (*execveat)(int, const char *, char *const *, char *const *, int);
	__typeof__(&posix_spawn) posix_spawn, posix_spawnp;
	int (*system)(const char *);
	void *(*popen)(const char *, const char *);
};

/* The constructor calls it, so that nothing is looked up after vfork(). */
const struct exec_functions *next_functions(void);

/* Decides which of this program's execs are followed. Without this call, none is. */
void follow_start(const struct handover *given);

/* Whether to try. It makes no system call. */
bool follows(const char *file);

/* Starts the checked file, and returns whether that has settled the matter. */
typedef bool exec_attempt(const struct exec_plan *plan, const char *path, char **environment,
			  void *context);

/*
 * Makes the attempt with the sampler in the environment, or reports why not. After false, the
 * caller does just what the program asked for, and errno is as it was.
 */
bool follow(const struct exec_plan *plan, exec_attempt *attempt, void *context);
