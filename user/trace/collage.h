/* A trace with no changes, whose stacks are put together from parts of other traces. */
#pragma once

#include "trace/reader.h"

/* trace_close() frees it. It borrows every string that it is given. */
struct trace *collage_create(void);

/* Each returns the new entry's id. */
uint32_t collage_add_string(struct trace *collage, const char *text);
uint32_t collage_add_module(struct trace *collage, struct trace_module module);
/* Copies the lines. */
uint32_t collage_add_location(struct trace *collage, struct trace_location location);
uint32_t collage_add_stack(struct trace *collage, struct trace_stack stack, enum cut_cause cut);

/* For trace_stack_allocates(). */
void collage_note_allocation(struct trace *collage, uint32_t stack);
