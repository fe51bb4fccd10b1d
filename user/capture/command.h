/* The command that the recorder launches. It waits, before its exec, until the hooks are live. */
#pragma once

#include <sys/types.h>

#include "capture/errors.h"
#include "heap/exec/handover.h"
#include "sampler.h"

struct launch;

/*
 * Call it first: the command inherits the signals, limits and descriptors as they are now. Without
 * `run_as` it runs as the user who ran sudo, if one did.
 */
struct launch *command_create(char **arguments, const char *run_as, GError **error);
void command_destroy(struct launch *command);

pid_t command_pid(const struct launch *command);
/* The name or number of the user that it runs as. */
const char *command_user(const struct launch *command);

/*
 * Lets it exec, and lets go of the descriptors that it inherited, except for stderr. With a
 * `handover` it gets the sampler, if that is harmless.
 */
bool command_start(struct launch *command, bool stdout_to_stderr, const struct handover *handover,
		   GError **error);
/* Whether it got the sampler, or why not. SAMPLING_UNAVAILABLE if it had no handover. */
enum sampling command_sampling(const struct launch *command);
/* If it was never started, it ends without running. */
void command_cancel(struct launch *command);
/* Waits for it, and gives its status as wait() does. */
int command_wait(struct launch *command);
