/*
 * What each call site has added to the memory in use. Pages that a space inherits, or maps after
 * another did, add nothing. A copy does, for as long as the fork lasts that has its original.
 */
#pragma once

#include "query/services/tracker.h"

void gains_enter(const struct service_tracker *tracker, struct space_history *space);
/* After the aggregator has taken back the space's sums. */
void gains_leave(const struct service_tracker *tracker, struct space_history *space);

/* Takes a difference from the aggregator. */
void gains_add(const struct service_tracker *tracker, struct space_history *space,
	       const struct blame *blame, int64_t bytes);
/* A CHANGE_FILL has added so much to the selection's repeats of its kind. */
void gains_add_repeats(const struct service_tracker *tracker, struct space_history *space,
		       const struct change *fill, int64_t bytes);
