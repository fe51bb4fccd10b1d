/* What copy-on-write costs: the copies of pages that are still there in another version too. */
#pragma once

#include "query/replay/replay.h"

struct copies {
	int64_t bytes;
	uint32_t stack; /* of the call site that made the most */
	int64_t site_bytes;
};

/* Now, in a service's spaces, or for NULL in all. Nothing unless the ledger tracks sharing. */
struct copies copies_find(const struct replay *replay, const struct trace_service *service);
/* Whether they are the cause of a size or a growth, given how much of them came with it. */
bool copies_explain(int64_t copied, int64_t bytes);
