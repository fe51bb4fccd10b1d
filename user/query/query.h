/* Puts a query to a trace. */
#pragma once

#include "query/replay/replay.h"
#include "query/result.h"

/* Refuses what makes no sense for any trace, such as growth --at an instant. */
bool query_check(const struct query *query, GError **error);

/* Refuses a result that a gap in its window would make wrong. */
bool query_check_history(const struct result *result, GError **error);

/* The one that it names, or else its default. */
enum metric query_metric(const struct trace *trace, const struct query *query);

/*
 * Joins a replay that is at its start. The result has its metric and its instants at once, and the
 * rest after replay_run(). The replay owns it. `instants` are left with the query's measure.
 */
const struct result *query_observe(struct replay *replay, struct instants *instants,
				   const struct query *query, GError **error);
