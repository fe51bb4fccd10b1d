/* Who asked for blocks of each size, in a trace that was made with probes on the allocator. */
#pragma once

#include "trace/reader.h"

struct caller {
	int64_t block_size;
	uint32_t stack;
	int64_t calls;
};

struct heap_callers {
	const struct trace *trace;
	GArray *callers;	  /* struct caller, the busiest first */
	GArray *sizes;		  /* int64_t: the sizes of block that were probed */
	uint64_t duration, calls; /* of the probes; the calls are of any size */
};

/* NULL on a failure. The caller frees it. */
GArray *callers_find(struct trace *trace, GError **error);

/* `callers` may be NULL. */
bool callers_cover(const struct heap_callers *callers, int64_t block_size);
