/*
 * Valgrind's leak blocks name the stack that called malloc, but a page's owner is the stack that
 * touched it, after malloc has returned. This leads from the one to the other.
 */
#pragma once

#include "query/stacks/suppression.h"

struct allocations {
	GPtrArray *blocks; /* struct suppression. Each that matches gets `has_matched`. */
	GHashTable *paths; /* an id table, from a path's hash */
};

/* Notes who allocates or maps memory in a trace. */
void allocations_learn(struct allocations *allocations, const struct trace *trace);
/* Whether a stack touches memory that a block's stack allocated. */
bool allocations_match(const struct allocations *allocations, const GArray *frames);
