/* Tells a code map what the kernel said of a region. */
#pragma once

#include "events.h"
#include "symbols/symbols.h"

/* Returns whether the region is a heap sampler's code, and then sets `sampler`. */
bool code_regions_observe(struct code_map *code, const struct region_event *event,
			  struct found_sampler *sampler);
