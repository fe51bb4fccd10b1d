/* A tiny process in memory files, with a heap of each allocator that the census knows. */
#pragma once

#include "heap/census/census.h"

/* The addresses that tests damage. */
enum {
	MADE_UP_HEAP = 0x1000000,
	MADE_UP_FASTBIN = MADE_UP_HEAP + 8 * 144, /* the first of three chunks of 32 bytes */
	MADE_UP_SLAB_RECORD = 0x9400000,
	MADE_UP_TYPE_INFO = 0x402c00,
};

typedef struct made_up_process {
	struct memory_source source;
	int file;
	GArray *words; /* uint64_t: the addresses that were given a value */
} MadeUpProcess;

struct made_up_process *made_up_process_create(void);
void made_up_process_destroy(struct made_up_process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MadeUpProcess, made_up_process_destroy)

uint64_t made_up_word(const struct made_up_process *process, uint64_t address);
/* Makes its page resident. */
void made_up_set(struct made_up_process *process, uint64_t address, uint64_t value);
void made_up_swap_out(struct made_up_process *process, uint64_t address);

/* The caller frees it. */
struct census_result *made_up_census(const struct made_up_process *process);
