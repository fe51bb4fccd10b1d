/* Poisson sampling by bytes. It uses no floating point, whose flags and traps are the program's. */
#include "heap/sampler/countdown.h"

#include <sys/auxv.h>

#include "heap/sampler/mix.h"

__thread uint64_t countdown_bytes;
uint64_t countdown_largest;

static __thread struct {
	uint64_t random;     /* 0 until the thread's first block */
	uint64_t child_seed; /* during a fork */
} thread;

static uint64_t seeds;

static uint64_t next_seed(void)
{
	return mix(__atomic_add_fetch(&seeds, GOLDEN_STEP, __ATOMIC_RELAXED)) | 1;
}

static uint64_t next_random(void)
{
	return mix(thread.random += GOLDEN_STEP);
}

/*
 * Von Neumann's method: a falling run of random numbers that starts at x has an odd length with
 * probability exp(-x). Rounded down, a distance is below n with probability 1 - exp(-n / mean).
 */
static uint64_t draw_distance(void)
{
	uint64_t mean = sampler_state.mean;

	for (uint64_t whole = 0;; whole += mean) {
		uint64_t first = next_random(), last = first;
		bool odd = true;

		for (uint64_t next; (next = next_random()) < last; last = next)
			odd = !odd;
		if (odd)
			return whole + (uint64_t)((unsigned __int128)first * mean >> 64);
	}
}

bool countdown_picks(uint64_t size)
{
	enum sampling sampling = __atomic_load_n(&sampler_state.sampling, __ATOMIC_ACQUIRE);

	if (sampling != SAMPLING_ON) {
		/* Unless it is yet to start, it never will: keep the thread on the fast path. */
		if (sampling != SAMPLING_NONE)
			countdown_bytes = UINT64_MAX;
		return false;
	}
	if (is_exact(size))
		return true;
	if (!thread.random) {
		thread.random = next_seed();
		countdown_bytes = draw_distance();
	}

	uint64_t distance = countdown_bytes;

	countdown_bytes = size > distance ? draw_distance() : distance - size;
	return size > distance;
}

/* The kernel's bytes are also the stack's canary and libc's pointer guard: keep too few to tell. */
static uint64_t random_seed(void)
{
	const uint8_t *bytes = (const uint8_t *)getauxval(AT_RANDOM);
	uint64_t seed = 0;

	for (int i = 0; bytes && i < 16; i++)
		seed = mix(seed + bytes[i]);
	return (uint32_t)seed;
}

static void reseed(uint64_t seed)
{
	seeds = mix(seed);
	thread.random = 0;
	countdown_bytes = 0;
}

void countdown_start(uint32_t mean, uint64_t seed)
{
	reseed(seed ? seed : random_seed());
	sampler_state.mean = mean;
	countdown_largest = (uint64_t)SAMPLER_EXACT_FACTOR * mean - 1;
}

/* The parent draws the seed, so that its children differ from one another too. */
void countdown_before_fork(void)
{
	thread.child_seed = next_seed();
}

void countdown_in_child(void)
{
	reseed(thread.child_seed);
}
