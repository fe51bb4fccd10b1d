/* What the memory controller holds when a process enters a cgroup, or is chosen by the OOM killer.
 */
#pragma once

#include "events.h"

/* In pages, but for the slab's bytes. */
struct memcg_counters {
	__u64 cgroup; /* its id in the unified hierarchy; 0 for its root, or in another */
	__s64 usage, limit, swap, swap_limit;
	__u32 throttles, hits, ooms, kills; /* so far; see enum figure */
	/* From an array whose order no type tells, so they need a check. */
	__s64 anon, file, shmem, mapped, file_lists, slab_reclaimable, kernel;
	__s32 dirty, sockets;
};

/* In the place of the `command` of a PROCESS_OOM or a PROCESS_MOVE. */
struct memcg_report {
	struct memcg_counters own;
	/* The fullest of it and its ancestors that has ever run out; all zeros if none has. */
	struct memcg_counters suspect;
	__u64 is_searched; /* up to the root */
};

_Static_assert(sizeof(struct memcg_report) <= COMMAND_BYTES, "it takes the command's place");

/* How many of the cgroups that were last entered the tracer keeps, by their ids. */
#define ENTERED_CGROUPS 8
