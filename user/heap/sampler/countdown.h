/* Chooses the blocks to sample: each thread counts down a random number of bytes. */
#pragma once

#include "heap/sampler/internal.h"

#pragma GCC visibility push(hidden)

/* What this thread may allocate without a closer look. Always less than an exact size. */
extern __thread uint64_t countdown_bytes;

/* Counts the block, if that is all there is to do. Otherwise countdown_picks() decides. */
static inline bool countdown_skips(uint64_t size)
{
	uint64_t left;

	if (__builtin_sub_overflow(countdown_bytes, size + !size, &left))
		return false;
	countdown_bytes = left;
	return true;
}

static inline bool is_exact(uint64_t size)
{
	return size >= (uint64_t)SAMPLER_EXACT_FACTOR * sampler_state.mean;
}

/* Counts a block of at least one byte, and says whether to sample it. */
bool countdown_picks(uint64_t size);

/* Starts anew, in a process of one thread. A `seed` of 0 is a random one. */
void countdown_seed(uint64_t seed);
void countdown_before_fork(void);
void countdown_in_child(void);

#pragma GCC visibility pop
