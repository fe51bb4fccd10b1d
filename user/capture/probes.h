/* Uprobes on one process's allocators, for a moment: they show who asks for some sizes of block. */
#pragma once

#include "capture/tracer.h"
#include "heap/census/census.h"

/* A trace gets each such request as a CHANGE_BLOCK without an address. */
struct probes {
	int process; /* from census_open_process() */
	const struct census_result *census;
	struct probed_size sizes[MAX_PROBED_SIZES];
	/* Once they are detached: for how long they were there, and the calls of any size. */
	uint64_t duration, calls;
};

/* Adds a size of block that the census has. False if there is no room for more. */
bool probes_add_size(struct probes *probes, int64_t block_size);

/* Fails if it finds none of the functions. */
bool probes_attach(struct probes *probes, struct tracer *tracer, GError **error);
void probes_detach(struct probes *probes, struct tracer *tracer);
