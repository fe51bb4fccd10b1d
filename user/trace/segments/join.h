/* Reads a folder of segments as one trace. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The part of a folder to read. Times are nanoseconds since the epoch. */
struct excerpt {
	uint64_t from, to;     /* the segments that cover this are read in full, as is the last */
	unsigned checkpoints;  /* of the others, at most so many, spread from the first on */
	uint64_t first_number; /* earlier segments are left out altogether */
	uint64_t
		most_bytes; /* of the segments that are read in full, the latest first; 0 for any */
	uint32_t victim;    /* a PID, or 0: the OOM kills before its own are left out */
	bool is_for_saving; /* so what is left out is gone for good, and the trace is complete */
};

#define WHOLE_FOLDER ((struct excerpt){.to = UINT64_MAX})

/* Writes the trace to `out`. Segments may come and go meanwhile. `name` is for messages. */
bool segments_join(int folder, const char *name, const struct excerpt *excerpt, int out,
		   GError **error);
