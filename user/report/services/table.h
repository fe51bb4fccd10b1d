/* The table of services, for a terminal. */
#pragma once

#include "query/services/trends.h"

/*
 * Its heading and at most `most` rows, as plain strings for a `width`. The last row
 * sums the services that have none. The caller frees the array.
 */
GPtrArray *service_table_lines(const struct trace *trace, const GArray *trends,
			       enum measure measure, unsigned most, unsigned width);
