/* The sizes of the selected processes over time. */
#pragma once

#include "query/copies.h"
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
	struct totals peak;	  /* when the size was highest since the previous sample */
};

struct timeline {
	const struct trace *trace;
	enum measure measure; /* of that size: RSS, unless set before the replay runs */
	uint64_t every;	      /* nanoseconds */
	GArray *samples;      /* struct timeline_sample, in order; at least one */
};

/*
 * Joins a replay that is at its start, and which owns the outcome. Samples at each multiple of
 * `every`, each mark and OOM kill, and `exit`. An `every` of 0 is the shortest round step that
 * divides the selected processes' life into at most `steps`.
 */
struct timeline *timeline_observe(struct replay *replay, const struct selection *selection,
				  uint64_t every, unsigned steps, GError **error);

struct timeline_peak {
	uint64_t time;
	struct totals totals;
	uint32_t spaces;
	struct copies copies; /* no bytes unless they are a good part of it */
};

/* The same for the peak of instants that have been found. */
const struct timeline_peak *timeline_peak_observe(struct replay *replay,
						  const struct instants *instants);
