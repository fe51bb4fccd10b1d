#include <glib.h>

#include "symbols/module_sites.h"
#include "symbols/unwind/unwinder.h"

static void depend_on(struct unwound *result, uint64_t input)
{
	if (result->input_count && result->inputs[result->input_count - 1] == input)
		return;
	if (result->input_count == UNWIND_MAX_INPUTS)
		result->repeatable = false;
	else
		result->inputs[result->input_count++] = input;
}

bool unwinder_peek(const struct unwinder *walk, uint64_t address, uint64_t *word)
{
	const uint8_t *bytes = snapshot_bytes(walk->snapshot, address, walk->word_size);

	if (!bytes || address < LOWEST_ADDRESS)
		return false;
	*word = 0;
	if (walk->word_size == sizeof(uint64_t))
		memcpy(word, bytes, sizeof(uint64_t));
	else
		memcpy(word, bytes, sizeof(uint32_t));
	return true;
}

bool is_swapped_word(const struct unwinder *walk, uint64_t word)
{
	return word == (walk->finder->is_32_bit ? (uint32_t)SWAPPED_WORD : SWAPPED_WORD);
}

bool unwinder_may_run(const struct unwinder *walk, uint64_t address)
{
	return address >= LOWEST_ADDRESS && address < USER_ADDRESS_END &&
	       !is_swapped_word(walk, address) && !snapshot_bytes(walk->snapshot, address, 1);
}

static bool read_stack_word(struct unwinder *walk, uint64_t address, uint64_t *word)
{
	if (unwinder_peek(walk, address, word)) {
		depend_on(walk->result, address & ~UINT64_C(7));
		depend_on(walk->result, (address + walk->word_size - 1) & ~UINT64_C(7));
		if (!is_swapped_word(walk, *word))
			return true;
	}
	walk->missed = address;
	return false;
}

bool unwinder_fetch(struct unwinder *walk, struct value *value)
{
	uint64_t word = value->at;

	if (value->source == VALUE_IN_MEMORY && !read_stack_word(walk, value->at, &word))
		return false;
	if (value->source == VALUE_IN_REGISTER) {
		word = walk->snapshot->registers[value->at];
		depend_on(walk->result, value->at * sizeof(uint64_t));
	}
	word += value->addend;
	*value = known(walk->finder->is_32_bit ? (uint32_t)word : word);
	return true;
}

static bool evaluate(struct unwinder *walk, const struct term *term, uint64_t cfa,
		     struct value *value)
{
	if (term->base != BASE_CFA) {
		struct value *base = &walk->registers[term->base];

		if (!term->load && !term->offset) {
			*value = *base;
			return true;
		}
		if (!unwinder_fetch(walk, base))
			return false;
		cfa = base->at;
	}
	*value = (struct value){term->load ? VALUE_IN_MEMORY : VALUE_KNOWN, term->addend,
				cfa + term->offset};
	return true;
}

static bool step_by_rule(struct unwinder *walk, const struct rule *rule)
{
	struct value *sp = &walk->registers[REGISTER_SP], cfa, values[REGISTER_COUNT];

	if (!evaluate(walk, &rule->cfa, 0, &cfa) || !unwinder_fetch(walk, &cfa))
		return false;
	/* Only a leaf can have its return address in a register, as vfork does. */
	if (cfa.at == sp->at && walk->result->count > 1)
		return false;
	for (unsigned i = 0; i < rule->changed_count; i++)
		if (!evaluate(walk, &rule->values[i], cfa.at, &values[i]))
			return false;
	*sp = cfa;
	for (unsigned i = 0; i < rule->changed_count; i++)
		walk->registers[rule->changed[i]] = values[i];
	return sp->source == VALUE_KNOWN || unwinder_fetch(walk, sp);
}

static void return_through(struct unwinder *walk, uint64_t slot)
{
	walk->registers[REGISTER_IP] = in_memory(slot);
	walk->registers[REGISTER_SP] = known(slot + walk->word_size);
}

static bool step_by_frame_pointer(struct unwinder *walk)
{
	struct value *fp = &walk->registers[REGISTER_FP];

	if (!unwinder_fetch(walk, fp) || fp->at < walk->registers[REGISTER_SP].at ||
	    fp->at % walk->word_size)
		return false;
	return_through(walk, fp->at + walk->word_size);
	*fp = in_memory(fp->at);
	return true;
}

/*
 * No call precedes the code that a signal handler or a coroutine returns to, so the byte before is
 * not its own.
 */
static void notice_trampoline(const struct unwinder *walk, struct raw_frame *frame)
{
	if (!frame->site || (frame->site->hints.ends_call && !rule_of(frame)->is_signal))
		return;

	struct raw_frame exact = {.address = frame->address + 1};

	walk->finder->find(walk->finder->context, &exact);
	exact.is_planted = !rule_of(&exact)->is_signal;
	if (!exact.is_planted || (exact.site && exact.site->starts_function))
		*frame = exact;
}

/* Adds the frame that ip is in now. */
static bool enter_caller(struct unwinder *walk, bool was_interrupted)
{
	struct value *ip = &walk->registers[REGISTER_IP];

	if (walk->result->count == UNWIND_MAX_FRAMES || !unwinder_fetch(walk, ip) ||
	    !unwinder_may_run(walk, ip->at))
		return false;

	struct raw_frame *frame = &walk->frames[walk->result->count];

	walk->result->stack_pointers[walk->result->count++] = walk->registers[REGISTER_SP].at;
	/* After a call that never returns, the next byte is another function's. */
	*frame = (struct raw_frame){.address = ip->at - !was_interrupted};
	walk->finder->find(walk->finder->context, frame);
	if (!was_interrupted)
		notice_trampoline(walk, frame);
	return true;
}

/* What the last frame's machine code says in place of a rule, or null. */
static const struct rule *inferred_rule(const struct unwinder *walk)
{
	bool made_call =
		walk->result->count > 1 ? last_frame_called(walk) : walk->snapshot->in_syscall;

	return rule_of(last_frame(walk))->kind == RULE_NONE
		       ? module_inferred_rule(last_frame(walk), made_call)
		       : NULL;
}

/* Adds a caller that no rule vouches for, if its call can lead to the frame before. */
static bool enter_checked_caller(struct unwinder *walk, bool needs_proof)
{
	if (!enter_caller(walk, false))
		return false;

	enum call_check check = module_check_call(last_frame(walk), last_frame(walk) - 1);

	if (check == CALL_FITS || (check == CALL_UNCHECKED && !needs_proof))
		return true;
	walk->result->count--;
	return false;
}

static bool step_without_rule(struct unwinder *walk, const struct rule *inferred)
{
	const struct unwinder before = *walk;

	if (inferred && step_by_rule(walk, inferred) && enter_checked_caller(walk, true))
		return true;
	if (!module_may_keep_frame_pointers(last_frame(walk)))
		return false;

	uint64_t missed = walk->missed;

	*walk = before;
	if (step_by_frame_pointer(walk) && enter_checked_caller(walk, false))
		return true;
	walk->missed = missed ? missed : walk->missed;
	return false;
}

static bool step_out(struct unwinder *walk, const struct rule *rule, const struct rule *inferred)
{
	if (rule->kind == RULE_NONE)
		return step_without_rule(walk, inferred);
	return step_by_rule(walk, rule) && enter_caller(walk, rule->is_signal);
}

/* Goes on from the last frame, as far as it can. */
static enum cut_cause walk_outwards(struct unwinder *walk)
{
	for (;;) {
		const struct raw_frame *frame = last_frame(walk);
		const struct rule *rule = rule_of(frame), *inferred = inferred_rule(walk);

		walk->missed = 0;
		if ((inferred ? inferred : rule)->kind == RULE_OUTERMOST)
			return CUT_NONE;
		/* Without a rule to vouch for it, this may be any pointer to a function. */
		if (frame->is_planted)
			return rule_of(frame - 1)->kind == RULE_KNOWN ? CUT_NONE : judge_end(walk);

		enum go_step step = rule->go_role ? go_switch_stack(walk) : GO_STEP_BY_RULE;

		if (step == GO_STEP_OUTERMOST || step == GO_STEP_FAILED)
			return step == GO_STEP_FAILED ? CUT_SWITCH : CUT_NONE;
		if (step == GO_STEP_DONE ? enter_caller(walk, false)
					 : step_out(walk, rule, inferred))
			continue;
		return rule->is_entry ? CUT_NONE : judge_end(walk);
	}
}

static void return_to_leaf(struct unwinder *walk)
{
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		walk->registers[i] = (struct value){VALUE_IN_REGISTER, 0, i};
	walk->registers[REGISTER_SP] = known(walk->snapshot->registers[REGISTER_SP]);
	walk->go = (struct go_switches){0};
	walk->result->count = 1;
}

static enum cut_cause walk_from_leaf(struct unwinder *walk)
{
	return_to_leaf(walk);
	return walk_outwards(walk);
}

/*
 * A leaf without CFI may have no frame. A word near sp is taken for its return address only if it
 * follows a call, and leads all the way to the thread's start.
 */
static bool walk_from_frameless_leaf(struct unwinder *walk)
{
	const struct raw_frame *caller = &walk->frames[1];

	/* In a file, the code itself has told of any frame that is so small. */
	for (uint64_t slot = 0; slot < (walk->frames[0].module ? 1 : RETURN_ADDRESS_SLOTS);
	     slot++) {
		return_to_leaf(walk);
		return_through(walk, walk->registers[REGISTER_SP].at + slot * walk->word_size);
		if (enter_checked_caller(walk, false) && caller->site &&
		    caller->site->hints.ends_call && walk_outwards(walk) == CUT_NONE)
			return true;
	}
	return false;
}

static enum cut_cause walk_all(struct unwinder *walk)
{
	const struct raw_frame *leaf = &walk->frames[0];

	if (rule_of(leaf)->kind != RULE_NONE)
		return walk_from_leaf(walk);
	return_to_leaf(walk);

	const struct rule *inferred = inferred_rule(walk);

	if (inferred && inferred->kind == RULE_KNOWN && step_by_rule(walk, inferred) &&
	    enter_checked_caller(walk, true))
		return walk_outwards(walk);
	if (!(leaf->site && leaf->site->hints.is_frameless) && walk_from_leaf(walk) == CUT_NONE)
		return CUT_NONE;
	return walk_from_frameless_leaf(walk) ? CUT_NONE : walk_from_leaf(walk);
}

void walk_stack(const struct stack_snapshot *snapshot, const struct code_finder *finder,
		struct raw_frame frames[UNWIND_MAX_FRAMES], struct unwound *result)
{
	struct unwinder walk = {snapshot, finder, frames, result,
				.word_size = finder->is_32_bit ? 4 : 8};

	result->repeatable = true;
	result->input_count = 0;
	result->stack_pointers[0] = snapshot->registers[REGISTER_SP];
	frames[0] = (struct raw_frame){.address = snapshot->registers[REGISTER_IP] -
						  snapshot->in_syscall};
	finder->find(finder->context, &frames[0]);
	result->truncated = walk_all(&walk);
}
