/* A chunk in a fastbin looks live to its neighbours. These lists tell which to take back. */
#pragma once

#include "heap/census/glibc_chunk.h"

#define FASTBINS 10

/* Of one arena. */
struct fastbins {
	struct walk *walk;
	struct fastbin {
		uint64_t size;
		uint64_t head; /* the address of its first link */
		uint64_t next; /* the chunk to go on with, or 0 */
		uint64_t count, last, landmark;
		bool is_used, is_masked, is_at_rest;
		uint64_t noted; /* how many chunks seemed to be in it */
	} bins[FASTBINS];
	struct noted_link *links; /* a table of what the walk has seen, if a list is long */
	uint32_t link_mask;
};

/* Before the arena's chunks are counted. `heads` is the address of its lists, or 0. */
void fastbins_begin(struct fastbins *fastbins, struct walk *walk, uint64_t heads,
		    uint64_t arena_size);
/* Whether a chunk seems to be in one. So may a live one whose first word was never written. */
bool fastbins_note(struct fastbins *fastbins, uint64_t address, const struct chunk *chunk);
/* False if one is corrupt, or was emptied meanwhile, so that chunks were counted wrongly. */
bool fastbins_end(struct fastbins *fastbins);
