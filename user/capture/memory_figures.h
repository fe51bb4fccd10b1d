/* Reads the figures of a cgroup (v2) from its files, and those of the machine from /proc. */
#pragma once

#include <stdbool.h>

#include "memcg_counters.h"
#include "trace/figures.h"

struct figures {
	int64_t of[FIGURE_COUNT];
};

/* Only FIGURE_CURRENT, which is cheap. -1 if the folder is gone, or has no memory controller. */
int64_t figures_read_current(const char *folder);
bool figures_have_limit(const char *folder);
/* Each gives all zeros if it cannot be read. */
struct figures figures_of_cgroup(const char *folder);
struct figures figures_of_machine(void);

/* The anonymous memory of the recorder and of its helpers. */
int64_t figures_recorder_bytes(void);

/* Whether the parts make the whole, but for that share of it. */
bool counters_add_up(const struct memcg_counters *counters, int share);
/* Brings figures up to the moment of the counters. Parts that do not add up stay as they were. */
void figures_take_counters(struct figures *figures, const struct memcg_counters *counters);
