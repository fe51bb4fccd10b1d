/* What the recorder waits for: the ring, signals, and the exits of the processes it was given. */
#pragma once

#include <sys/types.h>

#include "capture/errors.h"

struct waiter;

/* From here on the signals that would end the recorder arrive through waiter_wait(). */
struct waiter *waiter_create(GError **error);
void waiter_destroy(struct waiter *waiter);

/* With `is_command`, signals that another process sends to the recorder are passed on to it. */
bool waiter_add_process(struct waiter *waiter, pid_t pid, bool is_command, GError **error);
void waiter_add_ring(struct waiter *waiter, int fd);

/* Sleeps until something happens, for at most this long, or without limit for -1. */
void waiter_wait(struct waiter *waiter, int milliseconds);

/* Whether there were processes to watch, and all have exited. */
bool waiter_all_exited(const struct waiter *waiter);
bool waiter_interrupted(const struct waiter *waiter);
