#pragma once

#include "trace/writer.h"

#define TOO_MANY_LOCATIONS "[too many locations]"

/* One location, kept in `*location`, that stands for all the addresses past some limit. */
static inline uint32_t shared_location(struct trace_writer *writer, uint32_t module,
				       const char *name, uint32_t *location)
{
	if (!trace_renew(writer, CATALOG_LOCATION, *location)) {
		*location = trace_write_location(writer, module, 0);
		trace_write_lines(writer, *location, &(struct trace_line){name, "", 0}, 1);
	}
	return *location;
}
