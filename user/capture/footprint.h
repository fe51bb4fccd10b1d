/* Keeps the recorder small beside its machine, and out of the OOM killer's way. */
#pragma once

#include <stdint.h>

/* The machine's memory, or the limit of our cgroup if that is lower. */
uint64_t footprint_memory_limit(void);

/* All are powers of two. */
uint32_t footprint_ring_size(uint64_t memory);
uint32_t footprint_memo_nodes(uint64_t memory);
uint32_t footprint_space_count(uint64_t memory, unsigned cpus);

/* Asks the OOM killer to take others first. Containers often withhold the right to ask. */
void footprint_protect(void);
