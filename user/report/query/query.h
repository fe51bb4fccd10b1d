/* A question to a trace, and its answer in bytes per stack. */
#pragma once

#include "report/query/blame.h"
#include "report/replay/instant.h"
#include "report/stacks/filter.h"

/* All zeros is the default report. */
struct query {
	enum metric metric;
	enum grouping by;
	struct time_spec at, from, to;
	unsigned kinds;		     /* a bit for each enum page_kind; 0 for all */
	struct stack_filter *filter; /* NULL keeps every stack */
	bool per_process;	     /* keep processes of one name apart */
};

/* Its frames are frames_of(trace, stack, leaf), below the name `comm`. */
struct row {
	const struct trace_process *process; /* NULL without `per_process` or BY_PROCESS */
	const char *comm;
	uint32_t stack;	  /* STACK_NONE where `leaf` says it all */
	const char *leaf; /* a region, a thread or a process; or NULL */
	enum page_kind kind;
	int64_t bytes;	/* positive, except for growth, where it may also be 0 */
	int64_t before; /* growth only: resident at `from` */
};

typedef struct result {
	enum metric metric; /* never METRIC_DEFAULT */
	bool is_window;	    /* otherwise `from` equals `to` */
	struct instant from, to;
	GArray *rows; /* struct row, largest first */
	int64_t total, total_by_kind[KIND_COUNT];
	int64_t filtered_bytes;	    /* left out by --focus and --ignore */
	int64_t suppressed_bytes;   /* left out by suppressions */
	int64_t unjudged_bytes;	    /* the gains among `filtered_bytes` that are VERDICT_UNJUDGED */
	int64_t gained_bytes;	    /* `total`, without the stacks that shrank */
	struct block_counts blocks; /* of the suppressions */
	uint64_t guessed_bytes;	    /* see replay_holdings() */
	/* The ledger, whatever the metric, kinds and filter. */
	struct totals totals_from, totals_to;
	uint32_t space_count; /* that count at `to`; with several, shared pages count in each */
	uint64_t frame_steps; /* what it costs to list the frames of every row; see trace_limits */
	GStringChunk *labels; /* holds the rows' `leaf` */
} Result;

/* Refuses what makes no sense for any trace, such as growth --at an instant. */
bool query_check(const struct query *query, GError **error);

/* Turns the default report of an attach with an OOM kill, which no growth explains, to the kill. */
void query_prefer_oom(struct query *query, const struct trace *trace,
		      const struct selection *selection);

struct result *query_run(struct trace *trace, const struct selection *selection,
			 const struct query *query, GError **error);
/* Blames what a space has now, for any metric that is no flow. */
void query_blame_space(struct replay *replay, const struct space *space, struct blamer *blamer,
		       struct result *result);

struct result *result_create(enum metric metric);
void result_destroy(struct result *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Result, result_destroy)
