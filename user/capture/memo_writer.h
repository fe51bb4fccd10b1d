/* Teaching the BPF programs an unwind, so that they need no snapshot next time. See memo.h. */
#pragma once

#include "memo.h"
#include "symbols/symbols.h"

/* `nodes` has MEMO_NODES entries. `code` is the generation of the snapshot's code. */
void memo_publish(struct memo_node *nodes, uint64_t code, const struct stack_snapshot *snapshot,
		  const struct unwound *unwound, uint32_t stack);
