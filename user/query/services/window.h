/* The services of a report: their trends over a window of a stored trace. */
#pragma once

#include "query/services/trends.h"

/*
 * Judges the window from `from` to `to`, and gives sizes by the query's measure at `shown`, which
 * lies in it. It joins a replay that is at its start, and which owns the array of struct
 * service_trend and fills it in.
 */
const GArray *service_trends_observe(struct replay *replay, const struct query *query,
				     struct instant from, struct instant shown, struct instant to);

/* What a process must hold to count as a program of its own, and not as a wrapper of another. */
int64_t least_program_bytes(const struct trace *trace);
/* Whether people are to see the selection by its services. It may take a replay. */
bool has_several_services(struct instants *instants, bool *has_several, GError **error);
