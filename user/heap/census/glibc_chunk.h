/* A chunk of glibc's: a header, and a block or free space. */
#pragma once

#include <string.h>

#include "heap/census/walk.h"

#define CHUNK_HEADER 16
#define CHUNK_ALIGNMENT 16
#define LEAST_CHUNK 32
#define SIZE_FIELD 8 /* a live chunk has the next one's `previous_size` for its own */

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

static inline struct block_shape chunk_shape(uint64_t size)
{
	return (struct block_shape){size - SIZE_FIELD, SIZE_FIELD,
				    size == LEAST_CHUNK ? LEAST_CHUNK : CHUNK_ALIGNMENT};
}

/* From 2.32 on, a link of the singly linked lists is masked with its own address. */
static inline uint64_t chunk_unmask(uint64_t chunk, uint64_t link)
{
	return link ^ (chunk + CHUNK_HEADER) / PAGE_BYTES;
}

/* The words are zeros where only the header can be read. */
static inline bool chunk_view(struct memory *memory, uint64_t address, size_t ahead,
			      struct chunk *chunk)
{
	const uint64_t *words = memory_view(memory, address, sizeof(*chunk), ahead);

	if (words) {
		memcpy(chunk, words, sizeof(*chunk));
		return true;
	}
	*chunk = (struct chunk){0};
	return memory_read(memory, address, chunk, CHUNK_HEADER);
}
