/* Teaching the BPF programs an unwind, so that they need no snapshot next time. See memo.h. */
#pragma once

#include "capture/tracer.h"
#include "symbols/symbols.h"

/* Sorts the unwind's words. Does nothing if they do not fit a shape. */
void memo_publish(struct memo_tables tables, uint64_t code, const struct stack_snapshot *snapshot,
		  struct unwound *unwound, uint32_t stack);
