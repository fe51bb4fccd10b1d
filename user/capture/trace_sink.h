/* The resolver's way into the trace, and to what only /proc and the cgroup tree can tell it. */
#pragma once

#include "capture/cgroup_log.h"
#include "capture/stacks.h"
#include "resolve/resolver.h"

struct trace_sink {
	struct trace_writer *writer;
	struct stacks *stacks;
	struct cgroup_log *cgroups;
};

/* A resolver that writes to the trace. It keeps `sink`. */
struct resolver *trace_sink_create_resolver(struct trace_sink *sink);
/* Renews the ids that it holds. See trace_begin_round(). */
void trace_sink_renew(struct trace_sink *sink, const struct resolver *resolver);
