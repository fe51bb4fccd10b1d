/* Follows a replay, and keeps the levels of each service and of its call sites and processes. */
#pragma once

#include "query/call_sites.h"
#include "query/services/levels.h"

enum service_level {
	LEVEL_RSS,
	LEVEL_ANON,    /* with what is in swap */
	LEVEL_LIVE,    /* in the sampled heaps' blocks: an estimate */
	LEVEL_SPACES,  /* a count */
	LEVEL_THREADS, /* a count of the threads' stacks that are still mapped */
	LEVEL_COUNT,
};

/* A call site of one service. */
struct site_history {
	const struct call_site *site;
	struct levels *levels; /* NULL while it has been small */
	int64_t bytes;
	enum part part; /* that most of its gains were in, if there is such a one */
	int64_t lead;	/* of that part over the others */
};

struct space_history {
	const struct trace_identity *identity;
	struct service_history *service;
	struct levels *levels; /* of its RSS; NULL until it has seen a point */
	int64_t rss, anon;
	uint64_t first_tick;
	GHashTable *thread_stacks; /* their addresses; may be NULL */
};

/* Each service has its own points, from the tick before it first ran. */
struct service_history {
	const struct service_tracker *tracker;
	const struct trace_service *service;
	struct levels levels[LEVEL_COUNT];
	uint64_t first_tick, ticks_per_slice;
	int64_t first_rss;	 /* at point 0 */
	unsigned points;	 /* that are closed */
	GHashTable *spaces;	 /* the set of its struct space_history */
	GPtrArray *departed;	 /* those that have left, after living for most of its time */
	Interner *sites;	 /* from a call site's id to struct site_history */
	unsigned ended;		 /* processes */
	uint32_t thread_creator; /* the stack that made its latest thread */
	const struct trace_identity *latest; /* of the process that entered it last */
	uint64_t longest_life;		     /* of a process, in ticks */
};

struct service_tracker {
	struct replay *replay;
	uint64_t start, tick_time, ticks;
	GPtrArray *services; /* struct service_history by a service's id; NULL for one not met */
	struct call_sites *sites;

	const struct query *query;
	struct aggregator *aggregator;
	GHashTable *spaces; /* to struct space_history */
	bool is_running, is_stopped;
};

/* Joins a replay that is at its start, and which owns it. It heeds the query's kinds and filter. */
struct service_tracker *service_tracker_create(struct replay *replay, const struct query *query);
/* Takes the first point now, at `time`. Slices begin one tick long, and double as they run out. */
void service_tracker_start(struct service_tracker *tracker, uint64_t time, uint64_t tick_time);
/* Takes the points up to a time, and then no more. */
void service_tracker_stop(struct service_tracker *tracker, uint64_t time);

static inline uint64_t history_time(const struct service_history *history, unsigned point)
{
	const struct service_tracker *tracker = history->tracker;

	return tracker->start +
	       (history->first_tick + point * history->ticks_per_slice) * tracker->tick_time;
}
