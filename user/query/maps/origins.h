/* What the ledger does not keep about a region: when each part was mapped, and what it is for. */
#pragma once

#include "query/maps/maps.h"
#include "query/replay/space_notes.h"

/* Joins a replay that is at its start, and which owns the notes. */
struct space_notes *origins_observe(struct replay *replay);

/* Sets `role`, `role_tid` and the region's `time`. */
void origins_describe(struct space_notes *origins, struct trace *trace, const struct space *space,
		      struct mapping *mapping);
