/* A call to an allocator that needs a closer look: it may make or end a sampled block. */
#pragma once

#include "heap/sampler/internal.h"

#pragma GCC visibility push(hidden)

/* Every entry point takes at most six integers or pointers, in registers, and returns at most one.
 */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define ARGUMENTS a, b, c, d, e, f

typedef uintptr_t entry_function(PARAMETERS);

/* What an entry point does. */
enum effect {
	ALLOCATES = 1 << 0,
	RELEASES = 1 << 1,	  /* the old block, unless it fails to allocate */
	RELEASES_ANYWAY = 1 << 2, /* even then */
	FILLS = 1 << 3,		  /* it may touch all of the new block */
	STORES = 1 << 4,    /* the block through its first argument, and returns 0 or an error */
	COPIES = 1 << 5,    /* a string, to a new block or to the buffer given as the old one */
	STRETCHES = 1 << 6, /* the old block in place, and returns its size */

	ZEROES = ALLOCATES | FILLS,
	RESIZES = ALLOCATES | RELEASES | FILLS,
};

/* What the program would call without the sampler. */
struct target {
	entry_function *function;
	size_t (*usable_size)(uintptr_t block); /* NULL unless it is of the same allocator */
};

struct call {
	enum effect effect;
	uintptr_t old, size;
	uintptr_t arguments[6];
};

/* Makes the call, and keeps the table and the recorder up to date. */
uintptr_t call_observe(const struct target *target, const struct call *call);

/* For a block that was picked. False if the table is full, which ends the sampling. */
bool block_remember(uintptr_t address, uint64_t size, uint64_t usable);
/* For a block that is about to be freed. */
void block_forget(uintptr_t address);

#pragma GCC visibility pop
