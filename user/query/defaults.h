/* What a report for people shows where the options leave that open. Scripts get fixed defaults. */
#pragma once

#include "query/heap/trend.h"
#include "query/query.h"

/* The measure that the selection needs, unless the query has one. It comes before all else. */
bool query_prefer_measure(struct query *query, struct instants *instants, GError **error);

/* The holder, where the metric has one and is not by holder in itself. */
void query_prefer_holder(struct query *query, const struct trace *trace);

/*
 * Turns a report with an OOM kill to the kill, beside which a peak would be a second time. Turns
 * that of a sampled heap to its end, where that tells more than its peak. A growth starts at
 * the recorder's last restart. `trend` may be NULL.
 */
void query_prefer_instant(struct query *query, const struct instants *instants,
			  const struct heap_trend *trend);

/* Where trends are judged: its window, or else from the start to its instant or, for the peak, the
 * end. */
bool query_trend_window(const struct query *query, struct instants *instants, struct instant *from,
			struct instant *to, GError **error);
/* The heap's trend in that window. */
bool query_find_trend(const struct query *query, struct instants *instants,
		      struct heap_trend *trend, GError **error);
