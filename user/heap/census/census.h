/* Counts a running process's heap from outside. All that it reads is hostile. */
#pragma once

#include "heap/census/memory.h"
#include "heap/census/types.h"
#include "trace/census.h"

/* A mapping of the file with an allocator's functions; empty if it is not in use. */
struct allocator_code {
	uint64_t start, end;
};

struct result_group {
	char type[TYPE_NAME_BYTES];
	uint32_t allocator;
	int64_t block_size, blocks, bytes;
	uint64_t step; /* see struct block_shape */
};

/* As struct census, but without pointers, so that it can cross a socket. */
struct census_result {
	char refusal[256];
	int64_t anonymous, swapped;
	int64_t bytes[ALLOCATOR_COUNT][HEAP_FIGURES];
	struct allocator_code code[ALLOCATOR_COUNT];
	uint32_t group_count;
	struct result_group groups[CENSUS_MAX_GROUPS]; /* the largest first */
};

struct census_progress {
	void (*report)(void *context, int64_t done, int64_t total);
	void *context;
};

void census_take(const struct memory_source *source, const struct census_progress *progress,
		 struct census_result *result);
