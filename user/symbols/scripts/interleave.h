/*
 * Puts a script's frames among the native ones. The tracer finds the two apart, so in a space with
 * an interpreter the memo gives a native stack that is only kept here, and not in the trace.
 */
#pragma once

#include "symbols/scripts/script_stacks.h"

struct interleaver;

/* Keeps the cache. */
struct interleaver *interleaver_create(struct script_cache *cache);
void interleaver_destroy(struct interleaver *interleaver);

/* Returns an id for the memo. `root` is the stack in the trace that the frames hang under. */
uint32_t interleaver_keep(struct interleaver *interleaver, const struct interpreter *interpreter,
			  uint32_t root, const struct unwound *unwound);
/* Whether that is where an id came from. */
bool is_kept_stack(uint32_t id);
/* The stack in the trace for such an id and the key of a script stack, or STACK_LOST. */
uint32_t interleaver_join(struct interleaver *interleaver, uint32_t id, uint64_t script);
