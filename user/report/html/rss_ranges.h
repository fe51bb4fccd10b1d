/* The least and the most RSS between two snapshots, of each listed process and of all. */
#pragma once

#include "report/html/snapshots.h"

struct rss_ranges;

/* Joins a replay that is at its start, and which owns them. */
struct rss_ranges *rss_ranges_observe(struct replay *replay, const struct process_list *processes);
void rss_ranges_take(struct rss_ranges *ranges, uint32_t snapshot);

/* Writes the table "ranges", without those that reach no further than their two snapshots. */
void rss_ranges_write(const struct rss_ranges *ranges, struct json *json);
