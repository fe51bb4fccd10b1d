/* The highest RSS of each process. */
#pragma once

#include "report/replay/selection.h"

struct peak {
	int64_t bytes;
	struct instant at; /* the first instant with so many */
};

/*
 * Costs a replay. Returns a table from struct trace_process to struct peak, without the processes
 * that no space ever counted for. The caller frees it.
 */
GHashTable *peaks_find(struct trace *trace, const struct selection *selection, GError **error);
