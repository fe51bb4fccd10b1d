/* The sizes of the selected processes over time. */
#pragma once

#include "query/replay/instant.h"

#define TIMELINE_MAX_ROWS 1000000

enum sample_cause { SAMPLE_STEP, SAMPLE_MARK, SAMPLE_OOM, SAMPLE_END };

/* Sums over the address spaces that count, in bytes. */
struct timeline_sample {
	uint64_t time;
	enum sample_cause cause;
	uint32_t spaces;
	const struct named_mark *mark; /* NULL except for SAMPLE_MARK */
	struct totals totals;
	int64_t virt, data, code; /* as top and /proc/PID/statm count them */
	struct totals peak;	  /* when RSS was highest since the previous sample */
};

struct timeline {
	const struct trace *trace;
	uint64_t every;	 /* nanoseconds */
	GArray *samples; /* struct timeline_sample, in order; at least one */
};

/*
 * Joins a replay that is at its start, and which owns the outcome. Samples at each multiple of
 * `every`, each mark and OOM kill, and `exit`. An `every` of 0 is the shortest round step that
 * divides the selected processes' life into at most `steps`.
 */
const struct timeline *timeline_observe(struct replay *replay, const struct selection *selection,
					uint64_t every, unsigned steps, GError **error);
