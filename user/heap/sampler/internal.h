/* The inside of the sampler. It runs in other people's programs, so it uses nothing but libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sampler.h"

#define EXPORTED __attribute__((visibility("default")))

extern struct sampler_state sampler_state;

/* Does nothing, unless a recorder has put its uprobe there. */
void sampler_report(enum sampler_report report, uint64_t first, uint64_t second, uint64_t third);

static inline bool recorder_listens(void)
{
	return __atomic_load_n(&sampler_state.listeners, __ATOMIC_RELAXED);
}

/* Whether another copy of the sampler is ahead of this one, and so gets all calls. */
bool is_second_copy(void);

/* For the constructor: finds the allocator, and starts to sample. A `seed` of 0 is a random one. */
void sampling_start(uint32_t mean, uint64_t seed);
/* After that: hooks Python's allocator for small objects, now or when a Python is loaded. */
void python_start(char *const *environment);
