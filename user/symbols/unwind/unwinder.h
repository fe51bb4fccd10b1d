/* A walk under way, as the files behind walk.h share it. */
#pragma once

#include "symbols/unwind/walk.h"

#define LOWEST_ADDRESS 0x10000

/*
 * A register is not fetched until a rule needs it, so that the result is seen to depend only on
 * what did decide it.
 */
struct value {
	enum { VALUE_KNOWN, VALUE_IN_REGISTER, VALUE_IN_MEMORY } source;
	int32_t addend;
	uint64_t at; /* the value, the register of the snapshot, or the address */
};

/* Where a thread of Go's runtime left its two stacks, as of the frame that was reached. */
struct go_switches {
	bool is_begun;
	bool is_in_scheduler;
	struct value saved_sp, saved_ip, system_sp;
};

struct unwinder {
	const struct stack_snapshot *snapshot;
	const struct code_finder *finder;
	struct raw_frame *frames;
	struct unwound *result;
	unsigned word_size;
	struct value registers[REGISTER_COUNT];
	struct go_switches go;
	uint64_t missed; /* the address of a word that the last step could not read, or 0 */
};

static inline struct value known(uint64_t value)
{
	return (struct value){VALUE_KNOWN, 0, value};
}

static inline struct value in_memory(uint64_t address)
{
	return (struct value){VALUE_IN_MEMORY, 0, address};
}

static inline const struct rule *rule_of(const struct raw_frame *frame)
{
	static const struct rule no_rule = {RULE_NONE};

	return frame->site && frame->site->rule ? frame->site->rule : &no_rule;
}

static inline struct raw_frame *last_frame(const struct unwinder *walk)
{
	return &walk->frames[walk->result->count - 1];
}

/* Whether the last frame made a call, and was not interrupted. */
static inline bool last_frame_called(const struct unwinder *walk)
{
	return walk->result->count > 1 && !rule_of(last_frame(walk) - 1)->is_signal;
}

/* walk.c */

/* Afterwards the value is known. */
bool unwinder_fetch(struct unwinder *walk, struct value *value);
/* Whether the snapshot has that word. The result does not come to depend on it. */
bool unwinder_peek(const struct unwinder *walk, uint64_t address, uint64_t *word);
bool is_swapped_word(const struct unwinder *walk, uint64_t word);
/* Whether code can lie there. */
bool unwinder_may_run(const struct unwinder *walk, uint64_t address);

/* go_switch.c */

enum go_step {
	GO_STEP_BY_RULE, /* from the registers as they are now */
	GO_STEP_DONE,	 /* they are the caller's */
	GO_STEP_OUTERMOST,
	GO_STEP_FAILED,
};

/* For a last frame with a role in Go's runtime: moves to the stack that its caller is on. */
enum go_step go_switch_stack(struct unwinder *walk);

/* stack_end.c */

/*
 * Why no caller was found for the last frame, whose registers are now in any state. CUT_NONE if it
 * is the first of a fiber. Drops that frame if it is none.
 */
enum cut_cause judge_end(struct unwinder *walk);
