/* The resolver's way into the trace, and to what only /proc and the cgroup tree can tell it. */
#pragma once

#include "capture/stacks.h"
#include "resolve/resolver.h"

struct trace_sink;

struct trace_sink *trace_sink_create(struct trace_writer *writer, struct stacks *stacks);
void trace_sink_destroy(struct trace_sink *sink);

/* A resolver that writes to the trace. It must be destroyed first. */
struct resolver *trace_sink_create_resolver(struct trace_sink *sink);
