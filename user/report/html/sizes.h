/*
 * What the HTML's timeline has from the ledger's totals, and not by stack: how far the size went
 * between two snapshots, and the RSS and the swap beside it.
 */
#pragma once

#include "report/html/snapshots.h"

struct sizes;

/* Joins a replay that is at its start, and which owns them. */
struct sizes *sizes_observe(struct replay *replay, const struct process_list *processes,
			    enum measure measure);
void sizes_take(struct sizes *sizes, uint32_t snapshot);

/* Writes the tables "ranges" and "sides". */
void sizes_write(const struct sizes *sizes, struct json *json);
