/* The HTML's figures: what each stack gains and loses from snapshot to snapshot, by the aggregator.
 */
#pragma once

#include "report/html/snapshots.h"
#include "report/html/stack_tables.h"

struct series;

/* Joins a replay that is at its start, and follows every metric under every grouping. */
struct series *series_create(const struct report *report, struct replay *replay,
			     const struct process_list *processes,
			     const struct snapshots *snapshots, struct stack_set *stacks);
void series_destroy(struct series *series);

/* Call it at each snapshot, in order. Returns whether some of the owners are a guess there. */
bool series_take(struct series *series);
/* Follows the replay no further. */
void series_stop(struct series *series);

uint64_t series_rows(const struct series *series);
uint64_t series_visits(const struct series *series);

/* Writes the tables "blocks", "counts" and "entries". */
void series_write(const struct series *series, struct stack_tables *tables, struct json *json);
