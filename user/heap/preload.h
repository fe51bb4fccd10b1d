/* The recorder's copy of the sampler, and how a launched command gets it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "sampler.h"

struct heap_options {
	uint32_t mean;	     /* the distance between samples; 0 for --no-heap */
	bool follows_always; /* every exec that passes the check, not only those of wrappers */
};
