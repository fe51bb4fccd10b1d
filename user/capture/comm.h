/* What the kernel cannot decide of --comm: it keeps only a process's last name, in 15 bytes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "events.h"

/* The running processes of a program called `name` that go by another name now, as pid_t. */
GArray *comm_find_renamed(const char *name);

struct comm_filter;

/* NULL for a name that the kernel keeps whole. */
struct comm_filter *comm_filter_create(const char *name);
void comm_filter_destroy(struct comm_filter *filter);

/* Whether the event is of another program, whose name only starts the same. Give it them all. */
bool comm_filter_rejects(struct comm_filter *filter, const struct process_event *event);
