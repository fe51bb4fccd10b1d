/* A trace with no changes, whose stacks are put together from parts of other traces. */
#pragma once

#include "trace/reader.h"

/* trace_close() frees it. It borrows every string that it is given. */
struct trace *merged_create(void);

/* Each returns the new entry's id. */
uint32_t merged_add_string(struct trace *merged, const char *text);
uint32_t merged_add_module(struct trace *merged, struct trace_module module);
/* Copies the lines. */
uint32_t merged_add_location(struct trace *merged, struct trace_location location);
uint32_t merged_add_stack(struct trace *merged, struct trace_stack stack, enum cut_cause cut);

/* For trace_stack_allocates(). */
void merged_note_allocation(struct trace *merged, uint32_t stack);
