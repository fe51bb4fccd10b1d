#pragma once

#include "symbols/symbols.h"

#define TOO_MANY_LOCATIONS "[too many locations]"

/* One location, kept in `*location`, that stands for all the addresses past some limit. */
static inline uint32_t shared_location(const struct symbols_sink *sink, uint32_t module,
				       const char *name, uint32_t *location)
{
	if (!*location) {
		*location = sink->location(sink->context, module, 0);
		sink->lines(sink->context, *location, &(struct trace_line){name, "", 0}, 1);
	}
	return *location;
}
