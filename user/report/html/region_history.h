/* The data of the address-space picture: when each region was mapped, and how resident it was. */
#pragma once

#include "report/html/snapshots.h"
#include "report/html/stack_tables.h"

struct region_history;

/* Joins a replay that is at its start, and which owns it. Grouped processes are left out. */
struct region_history *region_history_observe(struct replay *replay,
					      const struct process_list *processes,
					      struct snapshots *snapshots, struct stack_set *stacks,
					      enum measure measure);

/* Call it at each snapshot, in order, with that snapshot's `process`. */
void region_history_take(struct region_history *history, int process);

uint32_t region_history_regions(const struct region_history *history);

/* Writes the tables of the `count` regions that held the most. */
void region_history_write(const struct region_history *history, uint32_t count,
			  struct stack_tables *stacks, struct json *json);
