/* The sampled blocks that are live. Any thread or signal handler may use it: it has no lock. */
#pragma once

#include "heap/sampler/internal.h"
#include "heap/sampler/mix.h"

#pragma GCC visibility push(hidden)

#define FILTER_BITS 16

/* How many blocks have each hash. */
extern uint8_t table_filter[1 << FILTER_BITS];

static inline uint8_t *filter_count(uint64_t address)
{
	return &table_filter[(uint32_t)address * (uint32_t)(GOLDEN_STEP >> 32) >>
			     (32 - FILTER_BITS)];
}

static inline bool table_may_hold(uint64_t address)
{
	return *filter_count(address);
}

/* Makes table_may_hold() true for an address. */
void table_watch(uint64_t address);

/* Replaces any entry for that address. Fails if the table cannot grow, and may then set errno. */
bool table_insert(uint64_t address, uint64_t size, uint64_t usable);

/* Returns the entry that it removed, or one with the address 0. */
struct sampler_entry table_remove(uint64_t address);

#pragma GCC visibility pop
