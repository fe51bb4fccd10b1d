/* Chooses the blocks to sample: each thread counts down a random number of bytes. */
#pragma once

#include "heap/sampler/internal.h"

#pragma GCC visibility push(hidden)

/* What this thread may still allocate before its next sample. */
extern __thread uint64_t countdown_bytes;
/* The largest size that is not exact, or 0 before the start. */
extern uint64_t countdown_largest;

/*
 * Counts the block, if that is all there is to do. Otherwise countdown_picks() decides. The first
 * test also catches a size of 0, and a sampler that has no thread-local variables yet.
 */
static inline bool countdown_skips(uint64_t size)
{
	uint64_t left;

	if (size - 1 >= countdown_largest || __builtin_sub_overflow(countdown_bytes, size, &left))
		return false;
	countdown_bytes = left;
	return true;
}

static inline bool is_exact(uint64_t size)
{
	return size > countdown_largest;
}

/* Counts a block of at least one byte, and says whether to sample it. */
bool countdown_picks(uint64_t size);

/* Starts anew, in a process of one thread. A `seed` of 0 is a random one. */
void countdown_start(uint32_t mean, uint64_t seed);
void countdown_before_fork(void);
void countdown_in_child(void);

#pragma GCC visibility pop
