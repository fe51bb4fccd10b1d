/* Where the closing teardown begins, in which a program frees its memory and exits: `end`. */
#pragma once

#include "report/replay/selection.h"

/* One selected stretch of a process, up to an exec, its exit, or the trace's end. */
struct program_end {
	const struct trace_identity *identity; /* its last one, whose `last` is its `exit` */
	struct instant at;		       /* before its own teardown */
};

/* `end` of the selected processes together. Costs a replay, unless one outlives the trace. */
bool teardown_find(struct trace *trace, const struct selection *selection, struct instant *end,
		   GError **error);
/* Costs a replay. Returns struct program_end, in the order of their exits. The caller frees it. */
GArray *teardown_find_each(struct trace *trace, const struct selection *selection, GError **error);
