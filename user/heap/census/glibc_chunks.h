/* The chunks of one of glibc's arenas, in the order of their addresses. */
#pragma once

#include "heap/census/walk.h"

#define CHUNK_HEADER 16
#define CHUNK_ALIGNMENT 16
#define FASTBINS 10

enum { CHUNK_FOLLOWS_LIVE = 1, CHUNK_IS_MAPPED = 2, CHUNK_IN_THREAD_ARENA = 4 };

struct chunk {
	uint64_t previous_size; /* if that one is free */
	uint64_t size;		/* with the flags */
	uint64_t words[TYPE_WORDS];
};

static inline uint64_t chunk_size(uint64_t field)
{
	return field & ~UINT64_C(7);
}

static inline uint64_t chunk_align(uint64_t address)
{
	return address + -address % CHUNK_ALIGNMENT;
}

/* One heap. */
struct chunk_range {
	uint64_t start, end;
	uint64_t top_field; /* the address of its arena's `top` */
	bool is_main;
};

struct chunk_walk {
	struct walk *walk;
	const struct image *image; /* that holds malloc */
	uint64_t cache_key;	   /* in each chunk of a thread's cache; 0 until one is met */
	unsigned false_keys;
	/* Of the arena. */
	struct {
		uint64_t bytes, last;
	} fastbins[FASTBINS];
	uint64_t arena_size;
};

/* `fastbins` is the address of the arena's, or 0 if it has none. */
void chunks_begin_arena(struct chunk_walk *chunks, uint64_t fastbins, uint64_t arena_size);
void chunks_count(struct chunk_walk *chunks, const struct chunk_range *range);
/* False if its fastbins were emptied meanwhile, so that much was counted as free twice. */
bool chunks_end_arena(struct chunk_walk *chunks);
