/* What the ledger does not keep about a region: when each part was mapped, and what it is for. */
#pragma once

#include "report/maps/maps.h"
#include "report/replay/space_notes.h"

struct space_notes *origins_create(void);
/* Must see every change, once the replay has applied it. */
void origins_follow(struct space_notes *origins, struct replay *replay,
		    const struct change *change);

/* Sets `role`, `role_tid` and the region's `time`. */
void origins_describe(struct space_notes *origins, struct trace *trace, const struct space *space,
		      struct mapping *mapping);
