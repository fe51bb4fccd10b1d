/* What the kernel says of a cgroup's memory, or of the machine's. The values are stored in traces.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Sizes are in bytes, and include the cgroups below. */
enum figure {
	FIGURE_CURRENT, /* memory.current; of the machine, all that is not free */
	FIGURE_ANON,
	FIGURE_FILE, /* with FIGURE_SHMEM */
	FIGURE_SHMEM,
	FIGURE_KERNEL,
	FIGURE_SOCKETS,
	FIGURE_MAPPED,		 /* of FIGURE_FILE */
	FIGURE_DIRTY,		 /* the same */
	FIGURE_FILE_LISTS,	 /* active and inactive: the cache that reclaim looks at */
	FIGURE_SLAB_RECLAIMABLE, /* of FIGURE_KERNEL */
	FIGURE_SWAP_CACHE,
	FIGURE_HUGETLB,
	FIGURE_SWAP,	  /* no part of FIGURE_CURRENT */
	FIGURE_RECORDER,  /* the anonymous memory of rssblame itself, if that runs inside */
	FIGURE_THROTTLES, /* how often memory.high was passed */
	FIGURE_HITS,	  /* how often a limit was reached, and reclaim began */
	/* Each change of those from here on is recorded. */
	FIGURE_LIMIT,	   /* its own, or NO_LIMIT */
	FIGURE_HIGH,	   /* the same */
	FIGURE_SWAP_LIMIT, /* its own, or the machine's swap if that is less */
	FIGURE_OOMS,	   /* how often reclaim failed at its own limit */
	FIGURE_KILLS,
	FIGURE_EXISTS, /* 1, until it is removed or no longer read */
	FIGURE_COUNT,
};

#define NO_LIMIT (-1)
/* Sums of those that pass stay far from overflow. */
#define MAX_FIGURE (INT64_C(1) << 52)

/* In place of the path of a cgroup of version 1, or of one above the recorder's namespace. */
#define UNSEEN_CGROUP "?"

enum reading_cause {
	READING_WHOLE, /* every cgroup was read: those with no new figure are as they were */
	READING_SOME,  /* only those with new figures were */
	/* The rest come right before a CHANGE_OOM, with figures from the moment of the kill. */
	READING_CGROUP_KILL,
	READING_MACHINE_KILL,
	READING_UNEXPLAINED_KILL,
};

/* Whether a cgroup is the outer one or lies below it. The machine, "", holds them all. */
static inline bool cgroup_contains(const char *outer, const char *path)
{
	size_t length = strlen(outer);

	return !length || (!strncmp(outer, path, length) &&
			   (!path[length] || path[length] == '/' || !strcmp(outer, "/")));
}
