/* What the memory controller held when the OOM killer chose a victim. */
#pragma once

#include "events.h"

/* In pages, but for the slab's bytes. */
struct memcg_counters {
	__u64 cgroup; /* its id in the unified hierarchy; 0 if it is in another */
	__s64 usage, limit, swap, swap_limit;
	__u64 ooms; /* at its own limit, so far */
	/* From an array whose order no type tells, so they need a check. */
	__s64 anon, file, shmem, mapped, dirty, file_lists, slab_reclaimable, kernel, sockets;
};

/* In the place of the `command` of a PROCESS_OOM. */
struct oom_counters {
	struct memcg_counters own; /* the victim's */
	/* The fullest of it and its ancestors that has ever run out; all zeros if none has. */
	struct memcg_counters suspect;
	__u64 is_searched; /* up to the root */
};

_Static_assert(sizeof(struct oom_counters) <= COMMAND_BYTES, "it takes the command's place");
