/* What a module's machine code tells of frames that have no rule. Each answer is remembered. */
#pragma once

#include "symbols/unwind/walk.h"

/*
 * For a frame that made a call or a system call, or else was interrupted. Null if the code leaves
 * any doubt. A step by this rule counts only if its caller then turns out CALL_FITS.
 */
const struct rule *module_inferred_rule(const struct raw_frame *frame, bool made_call);

/* False for code that was built without them. That register then belongs to some outer frame. */
bool module_may_keep_frame_pointers(const struct raw_frame *frame);

enum call_check {
	CALL_UNCHECKED,
	CALL_FITS,	/* it can lead to the callee; or a signal or JIT code is the caller */
	CALL_ELSEWHERE, /* it leads to another function, so the two are not caller and callee */
};

enum call_check module_check_call(const struct raw_frame *caller, const struct raw_frame *callee);
