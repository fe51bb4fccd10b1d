/* The resolver's way into the trace, and to what only /proc and the cgroup tree can tell it. */
#pragma once

#include "capture/stacks.h"
#include "resolve/resolver.h"

struct descriptions;

struct descriptions *descriptions_create(struct trace_writer *writer, struct stacks *stacks);
void descriptions_destroy(struct descriptions *descriptions);

/* A resolver that writes to the trace. It must be destroyed first. */
struct resolver *descriptions_create_resolver(struct descriptions *descriptions);
