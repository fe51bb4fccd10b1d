/* The HTML's figures: what each stack gains and loses from snapshot to snapshot. */
#pragma once

#include "report/html/snapshots.h"
#include "report/html/stack_tables.h"

struct series;

/* Joins a replay that is at its start, and which owns it. It has every metric and grouping. */
struct series *series_observe(const struct report *report, struct replay *replay,
			      const struct process_list *processes, struct snapshots *snapshots,
			      struct stack_set *stacks);

/* Call it at each snapshot, in order. Returns whether some of the owners are a guess there. */
bool series_take(struct series *series);
/* Follows the replay no further. */
void series_stop(struct series *series);

/* Writes the tables "blocks", "counts" and "entries". */
void series_write(const struct series *series, struct stack_tables *tables, struct json *json);
