/* Adds up blamed bytes during a query, and makes the rows of its result. */
#pragma once

#include "report/query/query.h"

typedef struct tally Tally;

/* The rows go into `result`, whose metric and instants are set. */
struct tally *tally_create(struct trace *trace, struct replay *replay, const struct query *query,
			   struct result *result);
void tally_destroy(struct tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_destroy)

/* Each is the `add` of a struct blamer. The second is for what growth subtracts. */
void tally_add(void *tally, const struct space *space, const struct blame *blame);
void tally_add_before(void *tally, const struct space *space, const struct blame *blame);

/* Filters, merges and sorts. Fails if the rows' frames are past the trace's limits. */
bool tally_finish(struct tally *tally, GError **error);
