/* Where the closing teardown begins, in which a program frees its memory and exits: `end`. */
#pragma once

#include "query/replay/replay.h"

/* One selected stretch of a process, up to an exec, its exit, or the trace's end. */
struct program_end {
	const struct trace_identity *identity; /* its last one, whose `last` is its `exit` */
	struct instant at;		       /* before its own teardown */
};

struct ends {
	struct instant all; /* of the selected processes together */
	GArray *programs;   /* struct program_end, in the order of their exits */
};

/* Fills `ends` as a replay goes from its start to the trace's end. The caller frees the array. */
void teardown_observe(struct replay *replay, const struct selection *selection, struct ends *ends);
