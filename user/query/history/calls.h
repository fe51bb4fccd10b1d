/*
 * Tells the changes that a system call made from faults and the kernel's own work. The call comes
 * last in the trace, so this takes a pass of its own.
 */
#pragma once

#include "query/history/history.h"

typedef struct call_index CallIndex;

struct call_index *call_index_create(struct trace *trace, GError **error);
void call_index_destroy(struct call_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallIndex, call_index_destroy)

/*
 * The impact so far of the call that a change belongs to or ends, to add to; NULL if there is
 * none. Must see every change in order, with the number of changes before it.
 */
struct impact *call_index_follow(struct call_index *index, const struct change *change,
				 uint64_t position);
