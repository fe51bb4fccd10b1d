/* The sampled heap blocks of one address space. */
#pragma once

#include <glib.h>

#include "ledger/change.h"

struct block {
	uint64_t address;
	uint64_t size, usable; /* as asked for, and as the allocator gave it */
	uint32_t stack, tid, epoch;
	uint32_t space; /* in which it was allocated, before any fork */
};

/* A calloc or realloc that has not returned. Its block has no address yet, but may have pages. */
struct open_block {
	struct block block;
	int64_t resident;
};

struct sampled_heap {
	enum sampling sampling; /* the blocks mean something only while it is SAMPLING_ON */
	uint32_t mean;
	uint32_t count;
	double live, allocated; /* estimated bytes: now, and ever */
	/*
	 * What blocks have shown to be an allocator's, whoever mapped it, and Python's arenas.
	 * Those have an enum python_hook as their flags.
	 */
	struct region_map *ranges;
	enum python_hook hook, last_miss; /* the latest, and the latest that was not HOOK_ON */
	bool lists_arenas;		  /* so nothing else is one */
	GArray *open;			  /* struct open_block */

	struct region_map *blocks;
	uint32_t serial;
	uint64_t bound; /* no estimate of its blocks is above this, whatever the mean */
};

static inline bool heap_is_sampled(const struct sampled_heap *heap)
{
	return heap && heap->sampling == SAMPLING_ON;
}

/* The first block that ends above `address`. */
bool heap_next_block(const struct sampled_heap *heap, uint64_t address, struct block *block);
/* How many blocks a sampled one of this size stands for. */
double heap_weight(const struct sampled_heap *heap, uint64_t size);
