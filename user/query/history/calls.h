/*
 * Tells the changes that a system call made from faults and the kernel's own work. The call comes
 * last in the trace, so this takes a pass of its own.
 */
#pragma once

#include "query/history/history.h"

/* The replay owns it. */
struct call_index *call_index_create(struct replay *replay, GError **error);

/*
 * The impact so far of the call that a change belongs to or ends, to add to; NULL if there is
 * none. Must see every change in order, with the number of changes before it.
 */
struct impact *call_index_follow(struct call_index *index, const struct change *change,
				 uint64_t position);
