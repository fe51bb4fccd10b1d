/* What the recorder waits for: the ring, signals, and the exits of the processes it was given. */
#pragma once

#include <sys/types.h>

#include "capture/tracer.h"

struct waiter;

/*
 * From here on the signals that would end the recorder arrive through waiter_wait(). With a
 * `command`, all others do too, and they are that process's for as long as it lives.
 */
struct waiter *waiter_create(pid_t command, GError **error);
void waiter_destroy(struct waiter *waiter);

bool waiter_add_process(struct waiter *waiter, pid_t pid, GError **error);
/* NULL before the tracer is destroyed. */
void waiter_set_tracer(struct waiter *waiter, struct tracer *tracer);

/* Sleeps until something happens, for at most this long. */
void waiter_wait(struct waiter *waiter, int milliseconds);

/* Whether there were processes to watch, and all have exited. */
bool waiter_all_exited(const struct waiter *waiter);
/* Whether a signal asked for the end, with no command alive to take it. */
bool waiter_interrupted(const struct waiter *waiter);
/* From now on, only a further signal counts as that. */
void waiter_forget_interrupt(struct waiter *waiter);
/* Whether the command was told to end by something other than a key. */
bool waiter_ended_command(const struct waiter *waiter);
