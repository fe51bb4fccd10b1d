/* Turns shown stacks into the stacks of one trace, so that any writer can show them. */
#pragma once

#include "query/compare/shown_stack.h"

typedef struct stack_copier StackCopier;

/* It adds to `merged`, which stays the caller's. */
struct stack_copier *stack_copier_create(struct trace *merged);
void stack_copier_destroy(struct stack_copier *copier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackCopier, stack_copier_destroy)

/* Returns its stack in the merged trace. */
uint32_t stack_copier_add(struct stack_copier *copier, const struct shown_stack *shown);
