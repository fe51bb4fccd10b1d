/* Follows one address in every address space, and its page through mremap. */
#pragma once

#include "query/history/history.h"

/* Joins a replay that is at its start, and which owns the watch. */
struct watch *watch_observe(struct replay *replay, uint64_t address);

/* What a change will do to the address. Must see every change, before the replay applies it. */
struct impact watch_follow(struct watch *watch, const struct change *change);

/* Whether a change names the address, also if it does nothing to it, like a call that fails. */
bool watch_is_named_by(const struct watch *watch, const struct change *change);
