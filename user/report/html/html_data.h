/* All that the HTML holds, and how much of that there may be. */
#pragma once

#include "report/html/region_history.h"
#include "report/html/series.h"
#include "report/html/sizes.h"

struct html_data {
	struct process_list *processes;
	struct snapshots *snapshots;
	struct stack_set *stacks;
	struct series *series;
	struct region_history *regions;
	struct sizes *sizes;
	/* The share that it has of the most snapshots and listed processes that there can be. */
	double detail;
	uint64_t most_visits;
};

/*
 * Joins a replay that is at its start, and which owns the data. Needs instants_find() done. If so
 * much detail costs too much time or room, it gives up, and takes no more snapshots.
 */
struct html_data *html_data_observe(const struct report *report, struct replay *replay,
				    double detail);

/* What to try in its place, or 0 if it has the least. That never gives up. */
double html_data_less_detail(const struct html_data *data);
