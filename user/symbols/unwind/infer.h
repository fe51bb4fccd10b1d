/* Reads rules from machine code that has none. docs/unwind-rules.md explains the method. */
#pragma once

#include "symbols/unwind/paths.h"

/*
 * The rule of a frame that goes on at `address`: after a call or a system call if `is_after_call`,
 * or else where it was interrupted. RULE_NONE if the code leaves any doubt.
 */
void infer_rule(struct rule *rule, struct code *code, uint64_t address, bool is_after_call);

/* Whether most functions before `address` that save the frame pointer go on to set it. */
bool infer_frame_pointers(struct code *code, uint64_t address);

/* Whether a frame of `function`, or of one that it jumps to, may be at `address`. */
bool infer_may_reach(struct code *code, uint64_t function, uint64_t address);
