/*
 * Valgrind's leak blocks name the stack that called malloc, but a page's owner is the stack that
 * touched it, after malloc has returned. This leads from the one to the other.
 */
#pragma once

#include "query/stacks/block.h"

struct allocations;

/* `blocks` holds struct block, and must outlive it. Each that matches gets `has_matched`. */
struct allocations *allocations_create(const GPtrArray *blocks);
void allocations_destroy(struct allocations *allocations);

/* Notes who allocates or maps memory in a trace. */
void allocations_learn(struct allocations *allocations, const struct trace *trace);
/* Whether a stack touches memory that a block's stack allocated. */
bool allocations_match(const struct allocations *allocations, const GArray *frames);
