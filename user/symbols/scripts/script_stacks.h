/* Puts the tracer's pieces together: each thread's script frames, as locations of the trace. */
#pragma once

#include "symbols/scripts/cache.h"
#include "symbols/scripts/interpreter.h"

/* A location, or else what the tracer gave in place of a function. */
struct script_stack_frame {
	uint32_t location;
	uint32_t code;
	uint64_t native_address; /* for CODE_ENTRY */
};

struct script_stack {
	size_t count;
	struct script_stack_frame frames[]; /* innermost first */
};

struct script_stacks;

/* Keeps the cache. */
struct script_stacks *script_stacks_create(struct script_cache *cache);
void script_stacks_destroy(struct script_stacks *stacks);

void script_stacks_observe(struct script_stacks *stacks, const struct script_event *event,
			   const struct interpreter *interpreter);
/* The key of a KIND_SCRIPT_STACK, for the thread of this event. */
uint64_t script_stacks_current(const struct script_stacks *stacks, const struct event *event);
void script_stacks_forget_thread(struct script_stacks *stacks, uint32_t tid);
