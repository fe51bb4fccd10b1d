/* The command that the recorder launches. It waits, before its exec, until the hooks are live. */
#pragma once

#include <sys/types.h>

#include "capture/errors.h"

struct command;

/* Call it first: the command inherits the signals and limits as they are now. */
struct command *command_create(char **arguments, const char *run_as, GError **error);
/* A command that was never started ends without running. */
void command_destroy(struct command *command);

pid_t command_pid(const struct command *command);
bool command_start(struct command *command, GError **error);
/* Waits for it, and gives its exit status as a shell would. */
int command_wait(struct command *command);
