/* Follows which spaces have an interpreter, and adds their scripts' frames to stacks. */
#pragma once

#include "capture/tracer.h"
#include "symbols/symbols.h"

struct scripts;

struct scripts *scripts_create(const struct symbols_sink *sink, const struct tracer *tracer);
void scripts_destroy(struct scripts *scripts);

/* `code` is that of the event's space, with the event in it already. It may be null. */
void scripts_observe(struct scripts *scripts, const struct event *event,
		     const struct code_map *code);
void scripts_forget_thread(struct scripts *scripts, uint32_t tid);
void scripts_forget_space(struct scripts *scripts, uint32_t space);

/* An id that stands for these frames under `root`, or 0 if the space has no interpreter. */
uint32_t scripts_keep_native(struct scripts *scripts, uint32_t space, uint32_t root,
			     const struct unwound *unwound);
/* The event's stack in the trace. `stack` is one already, or else such an id. */
uint32_t scripts_whole_stack(struct scripts *scripts, const struct event *event, uint32_t stack);
/* Has the tracer send every stack afresh. */
void scripts_begin_round(struct scripts *scripts);
/* How often scripts_whole_stack() gave STACK_LOST. */
uint64_t scripts_lost(const struct scripts *scripts);
