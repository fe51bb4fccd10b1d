/* The highest RSS and the largest address space, of each process and of all together. */
#pragma once

#include "query/replay/replay.h"

struct peak {
	int64_t bytes;
	struct instant at; /* the first instant with so many */
};

struct peak_pair {
	struct peak resident, mapped;
};

struct peaks {
	struct peak_pair all;
	/* From struct trace_process to struct peak_pair, for those that a space counted for. */
	GHashTable *by_process;
};

/* Fills `peaks` as a replay goes from its start to the trace's end. The caller frees the table. */
void peaks_observe(struct replay *replay, const struct selection *selection, struct peaks *peaks);
