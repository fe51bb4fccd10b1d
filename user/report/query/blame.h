/* What each metric counts, and whom each grouping blames for it. */
#pragma once

#include "report/replay/replay.h"

enum metric {
	METRIC_DEFAULT,
	METRIC_RESIDENT,
	METRIC_GROWTH,
	METRIC_RETAINED,
	METRIC_FAULTED,
	METRIC_RELEASED,
	METRIC_COPIED,
	METRIC_VIRTUAL,
	METRIC_COUNT,
};

enum grouping { BY_TOUCH, BY_MAP, BY_REGION, BY_THREAD, BY_PROCESS, BY_COUNT };

/* As on the command line. METRIC_DEFAULT has no name. */
extern const char *const metric_names[METRIC_COUNT];
extern const char *const grouping_names[BY_COUNT];
extern const char *const kind_names[KIND_COUNT];

/* Bytes, and what they are filed under. */
struct blame {
	/* Filters judge it under any grouping, but only BY_TOUCH and BY_MAP show it. */
	uint32_t stack;
	uint32_t tid;	    /* BY_THREAD only */
	const char *region; /* BY_REGION, and below [before tracing]; otherwise NULL */
	enum page_kind kind;
	int64_t bytes;
};

/* How to blame, and who gets the outcome. */
struct blamer {
	const struct trace *trace;
	enum grouping by;
	void (*add)(void *context, const struct space *space, const struct blame *blame);
	void *context;
};

/* A holding_visitor whose context is a struct blamer. It splits a holding at regions' edges. */
holding_visitor blame_holding;
/* The same for a space's address space. */
void blame_regions(const struct blamer *blamer, const struct space *space);

/*
 * Whether an observer's delta counts for `faulted`, `released` or `copied`. If so, `counted` is
 * the positive holding to blame.
 */
bool metric_counts(enum metric metric, const struct change *change, enum delta_cause cause,
		   const struct holding *delta, struct holding *counted);

/* The label below the blamed stack, or in its place; NULL for none. Untrusted; free it. */
char *blame_leaf(const struct trace *trace, enum grouping by, const struct trace_process *process,
		 const struct blame *blame);

/* Whether it adds up what happened in a window, rather than what is there at an instant. */
static inline bool metric_is_flow(enum metric metric)
{
	return metric == METRIC_FAULTED || metric == METRIC_RELEASED || metric == METRIC_COPIED;
}

static inline bool grouping_shows_stacks(enum grouping by)
{
	return by == BY_TOUCH || by == BY_MAP;
}
