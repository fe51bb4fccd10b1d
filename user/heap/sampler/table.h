/* The sampled blocks that are live. Any thread or signal handler may use it: it has no lock. */
#pragma once

#include "heap/sampler/internal.h"
#include "heap/sampler/mix.h"

#pragma GCC visibility push(hidden)

#define FILTER_BITS 16
#define FILTER_SHIFT 8

/* How many blocks begin in each stretch of addresses, wrapped around. */
extern uint8_t table_filter[1 << FILTER_BITS];

/* No hash: every free reads this, and neighbours should share its cache lines. */
static inline uint8_t *filter_count(uint64_t address)
{
	return &table_filter[(address >> FILTER_SHIFT) % sizeof(table_filter)];
}

static inline bool table_may_hold(uint64_t address)
{
	return *filter_count(address);
}

/* Makes table_may_hold() true for an address. */
void table_watch(uint64_t address);

/* Replaces any entry for that address. Fails if the table cannot grow, and may then set errno. */
bool table_insert(uint64_t address, uint64_t size, uint64_t usable);

/* Returns the entry that it removed, or one with the address 0. A larger block stays. */
struct sampler_entry table_remove_up_to(uint64_t address, uint64_t size);

static inline struct sampler_entry table_remove(uint64_t address)
{
	return table_remove_up_to(address, UINT64_MAX);
}

#pragma GCC visibility pop
