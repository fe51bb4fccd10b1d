/* Gives each event its stack in the trace, following the code that each space has mapped. */
#pragma once

#include "capture/tracer.h"
#include "symbols/symbols.h"

struct stacks;

/* Starts the helper that names code, so call it before loading the tracer. */
struct stacks *stacks_create(bool debuginfod, uint64_t memory);
void stacks_destroy(struct stacks *stacks);

/* Once the tracer has all its descriptors. */
bool stacks_begin(struct stacks *stacks, struct trace_writer *writer, const struct tracer *tracer,
		  GError **error);
/* Takes note of an event, and returns its stack. */
uint32_t stacks_observe(struct stacks *stacks, const struct event *event);
/* Whether the event that was just observed showed where a heap sampler is mapped. */
bool stacks_take_sampler(struct stacks *stacks, struct found_sampler *sampler);
void stacks_forget_space(struct stacks *stacks, uint32_t space);

/* Drops the ids that it and the tracer remember. See trace_begin_round(). */
void stacks_begin_round(struct stacks *stacks);
/* Writes the names that are ready, and returns whether more are coming. */
bool stacks_poll(struct stacks *stacks);
void stacks_finish(struct stacks *stacks);

/* The stacks that were dropped because the trace has too many. */
uint64_t stacks_lost(const struct stacks *stacks);
