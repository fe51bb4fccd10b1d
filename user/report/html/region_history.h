/* The data of the address-space picture: when each region was mapped, and how resident it was. */
#pragma once

#include "report/html/snapshots.h"
#include "report/html/stack_tables.h"

struct region_history;

/* Joins a replay that is at its start. It leaves out the processes that are listed by program. */
struct region_history *region_history_create(struct replay *replay,
					     const struct process_list *processes,
					     struct stack_set *stacks);
void region_history_destroy(struct region_history *history);

/* Call it at each snapshot, in order, with that snapshot's `process`. */
void region_history_take(struct region_history *history, int process);

uint32_t region_history_regions(const struct region_history *history);
uint64_t region_history_rows(const struct region_history *history);
/* What it has cost, in regions and runs of pages. */
uint64_t region_history_visits(const struct region_history *history);

/* Writes the tables of the `count` regions that held the most. */
void region_history_write(const struct region_history *history, uint32_t count,
			  struct stack_tables *tables, struct json *json);
