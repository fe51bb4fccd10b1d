/* Counts the chunks of one of glibc's heaps, in the order of their addresses. */
#pragma once

#include "heap/census/glibc_fastbins.h"

#define HEAP_SPAN (UINT64_C(64) << 20) /* the most, and the alignment, of a thread arena's */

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
	struct fastbins fastbins; /* of the arena */
};

void chunks_count(struct chunk_walk *chunks, const struct chunk_range *range);
