/* The highest size and the largest address space, of each process and of all together. */
#pragma once

#include "query/replay/replay.h"

struct peak {
	int64_t bytes;
	struct instant at; /* the first instant with so many */
};

struct peak_pair {
	struct peak resident, mapped; /* the first by some measure */
};

struct peaks {
	struct peak_pair all;
	/*
	 * From struct trace_process to struct peak_pair, for those that a space counted for. A
	 * process's own peak has its shared pages in full.
	 */
	GHashTable *by_process;
};

struct peak_search {
	struct peaks by_measure[MEASURE_COUNT];
	enum measure wanted; /* what the selection needs for a true figure */
};

/* Fills `found` as a replay goes from its start to the trace's end. */
void peaks_observe(struct replay *replay, const struct selection *selection,
		   struct peak_search *found);
void peaks_clear(struct peak_search *found);

/* What one moment needs for a true figure. */
enum measure measure_wanted(const struct totals *totals);
