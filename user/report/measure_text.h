/* The words for how memory is counted, the same in every output for people. */
#pragma once

#include "query/copies.h"
#include "query/metrics.h"

/* "RSS", "footprint" or "real memory". */
static inline const char *measure_name(enum measure measure)
{
	return measures[measure].noun;
}

/*
 * What the figure counts, or NULL for the RSS of one process. Without `totals` it holds for any
 * instant. The caller frees it.
 */
char *measure_line(enum measure measure, const struct totals *totals, unsigned processes);

/* Names copy-on-write as a cause, with the code that wrote. Safe to print; the caller frees it. */
char *copies_sentence(const struct trace *trace, const struct copies *copies);
