/* The recorder's copy of the sampler, and how a launched command gets it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "heap/exec/handover.h"
#include "sampler.h"

struct heap_options {
	uint32_t mean;	     /* the distance between samples; 0 for --no-heap */
	bool follows_always; /* every exec that passes the check, not only those of wrappers */
};

struct preload;

/* Writes the library where every user can load it. Null if there is no such place. */
struct preload *preload_create(const struct heap_options *options);
/* Removes it, and what killed recorders had left. The uprobe must be detached by now. */
void preload_destroy(struct preload *preload);

int preload_fd(const struct preload *preload);
const struct handover *preload_handover(const struct preload *preload);

/*
 * Call it once the uprobe is detached, if processes live on. One may have decided on the library
 * just before, so preload_destroy() leaves its loader the time to open it.
 */
void preload_linger(struct preload *preload);
