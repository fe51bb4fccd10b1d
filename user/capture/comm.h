/* What the kernel cannot decide of --comm: it keeps only a process's last name, in 15 bytes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "events.h"

/* The running processes of a program called `name` that go by another name now, as pid_t. */
GArray *comm_find_renamed(const char *name);

/*
 * Whether the event is of another program, whose name only starts as `name` does. Give it them all,
 * with one table, in which it keeps the PIDs that it has rejected.
 */
bool comm_rejects(const char *name, GHashTable *rejected, const struct process_event *event);
