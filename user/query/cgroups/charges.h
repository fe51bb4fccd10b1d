/* What a cgroup or the machine holds at a reading, line by line. */
#pragma once

#include "query/cgroups/readings.h"

/* Up to the remainder, which alone can be negative, they add up to FIGURE_CURRENT. */
enum charge {
	CHARGE_TRACED,	     /* the traced processes' anonymous memory */
	CHARGE_TRACED_SHMEM, /* the shared memory that they map */
	CHARGE_UNTRACED,
	CHARGE_RECORDER,
	CHARGE_TMPFS,
	CHARGE_CACHE,
	CHARGE_KERNEL,
	CHARGE_SOCKETS,
	CHARGE_HUGETLB,
	CHARGE_SWAP_CACHE,
	CHARGE_REMAINDER,
	CHARGE_SWAP, /* beside those */
	CHARGE_COUNT,
};

extern const struct charge_name {
	const char *key;   /* for scripts */
	const char *label; /* for people */
} charge_names[CHARGE_COUNT];

struct charges {
	int64_t bytes[CHARGE_COUNT];
	int64_t reclaimable[CHARGE_COUNT]; /* without swap */
	int64_t all_reclaimable;
	int64_t elsewhere; /* traced anonymous memory beyond what the cgroup has */
};

struct charges charges_of(const struct cgroup_reading *reading);

/*
 * The one that gained most, with `is_firm` in what cannot be reclaimed. The traced processes' swap
 * counts as theirs.
 */
enum charge charge_that_grew(const struct cgroup_reading *from, const struct cgroup_reading *to,
			     bool is_firm);
/* What it has in memory and in swap. A page that is in both counts once. */
int64_t reading_total(const struct cgroup_reading *reading);
