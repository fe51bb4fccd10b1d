/* The sizes of the selected processes over time. */
#pragma once

#include "query/replay/replay.h"

#define TIMELINE_MAX_ROWS 1000000

enum sample_cause { SAMPLE_STEP, SAMPLE_MARK, SAMPLE_OOM, SAMPLE_END };

/* Sums over the address spaces that count, in bytes. */
struct sample {
	uint64_t time;
	enum sample_cause cause;
	uint32_t mark; /* for SAMPLE_MARK: an index into `marks` */
	uint32_t spaces;
	struct totals totals;
	int64_t virt, data, code; /* as top and /proc/PID/statm count them */
	/* When RSS was highest since the previous sample. */
	int64_t peak[KIND_COUNT];
};

typedef struct timeline {
	const struct trace *trace;
	uint64_t every;	 /* nanoseconds */
	GArray *samples; /* struct sample, in order; at least one */
	GArray *marks;	 /* struct named_mark */
} Timeline;

/* The shortest round step that divides the selected processes' life into at most `steps`. */
uint64_t timeline_round_step(const struct trace *trace, const struct selection *selection,
			     unsigned steps);

/* Samples at each multiple of `every`, each mark and OOM kill, and `exit`. */
struct timeline *timeline_create(struct trace *trace, const struct selection *selection,
				 uint64_t every, GError **error);
void timeline_destroy(struct timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_destroy)

int64_t sample_peak_rss(const struct sample *sample);
/* top's SHR. */
int64_t sample_shared(const struct sample *sample);
/* NULL for a sample that is not a mark. */
const struct named_mark *sample_mark(const struct timeline *timeline, const struct sample *sample);
