/*
 * Runs programs. A command line is a printf format, split into words with the shell's quoting but
 * without its expansions. Each child leads a session of its own, and reads /dev/null.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct child;

struct child *start(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Calls prepare(data) in the child, just before its exec. */
struct child *start_prepared(GSpawnChildSetupFunc prepare, void *data, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Starts a command and waits for its end, whatever its status. */
struct child *run(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The standard output of a command, which must succeed. */
const char *output_of(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The same for `rssblame ARGUMENTS`. */
const char *rssblame(const char *format, ...) G_GNUC_PRINTF(1, 2);

pid_t child_pid(const struct child *child);
bool child_has_ended(struct child *child);
/* Waits for the end, and gives the exit status as a shell would. */
int child_status(struct child *child);
void assert_status(struct child *child, int expected);
/* What it has written so far. */
const char *child_stdout(const struct child *child);
const char *child_stderr(const struct child *child);

/* Prints the command lines and the messages of this test's children, to explain a failure. */
void children_describe(void);
int shell_status(int wait_status);
/* Raises this process's soft limit of that kind to the hard one. */
void raise_limit(int resource);
