#pragma once

#include "symbols/symbols.h"

/* The one location, kept in `*location`, that stands for all of a module's past the limit. */
static inline uint32_t overflow_location(const struct symbols_sink *sink, uint32_t module,
					 uint32_t *location)
{
	static const struct symbol_line line = {"[too many locations]", "", 0};

	if (!*location) {
		*location = sink->location(sink->context, module, 0);
		sink->lines(sink->context, *location, &line, 1);
	}
	return *location;
}
