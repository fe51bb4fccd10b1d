#include "symbols/unwind/walk.h"

#include <glib.h>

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

struct unwinder {
	const struct stack_snapshot *snapshot;
	const struct code_finder *finder;
	struct raw_frame *frames;
	struct unwound *result;
	unsigned word_size;
	struct value registers[REGISTER_COUNT];
};

static struct value known(uint64_t value)
{
	return (struct value){VALUE_KNOWN, 0, value};
}

static struct value in_memory(uint64_t address)
{
	return (struct value){VALUE_IN_MEMORY, 0, address};
}

static void depend_on(struct unwound *result, uint64_t input)
{
	if (result->input_count && result->inputs[result->input_count - 1] == input)
		return;
	if (result->input_count == UNWIND_MAX_INPUTS)
		result->repeatable = false;
	else
		result->inputs[result->input_count++] = input;
}

static const uint8_t *find_word(const struct unwinder *walk, uint64_t address)
{
	return snapshot_bytes(walk->snapshot, address, walk->word_size);
}

static bool read_stack_word(struct unwinder *walk, uint64_t address, uint64_t *word)
{
	const uint8_t *bytes = find_word(walk, address);

	if (!bytes || address < LOWEST_ADDRESS)
		return false;
	*word = 0;
	if (walk->word_size == sizeof(uint64_t))
		memcpy(word, bytes, sizeof(uint64_t));
	else
		memcpy(word, bytes, sizeof(uint32_t));
	depend_on(walk->result, address & ~UINT64_C(7));
	depend_on(walk->result, (address + walk->word_size - 1) & ~UINT64_C(7));
	return true;
}

/* Afterwards the value is known. */
static bool fetch(struct unwinder *walk, struct value *value)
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
		if (!fetch(walk, base))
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

	if (!evaluate(walk, &rule->cfa, 0, &cfa) || !fetch(walk, &cfa))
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
	return sp->source == VALUE_KNOWN || fetch(walk, sp);
}

static void return_through(struct unwinder *walk, uint64_t slot)
{
	walk->registers[REGISTER_IP] = in_memory(slot);
	walk->registers[REGISTER_SP] = known(slot + walk->word_size);
}

static bool step_by_frame_pointer(struct unwinder *walk)
{
	struct value *fp = &walk->registers[REGISTER_FP];

	if (!fetch(walk, fp) || fp->at < walk->registers[REGISTER_SP].at ||
	    fp->at % walk->word_size)
		return false;
	return_through(walk, fp->at + walk->word_size);
	*fp = in_memory(fp->at);
	return true;
}

static const struct rule *rule_of(const struct raw_frame *frame)
{
	static const struct rule no_rule = {RULE_NONE};

	return frame->site && frame->site->rule ? frame->site->rule : &no_rule;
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

	if (walk->result->count == UNWIND_MAX_FRAMES || !fetch(walk, ip) ||
	    ip->at < LOWEST_ADDRESS || ip->at >= USER_ADDRESS_END || find_word(walk, ip->at))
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

/* Goes on from the last frame, and tells whether it reached the thread's start. */
static bool walk_outwards(struct unwinder *walk)
{
	for (;;) {
		const struct raw_frame *frame = &walk->frames[walk->result->count - 1];
		const struct rule *rule = rule_of(frame);

		if (rule->kind == RULE_OUTERMOST)
			return true;
		/* Without a rule to vouch for it, this may be any pointer to a function. */
		if (frame->is_planted)
			return rule_of(frame - 1)->kind == RULE_KNOWN;
		if ((rule->kind == RULE_KNOWN ? step_by_rule(walk, rule)
					      : step_by_frame_pointer(walk)) &&
		    enter_caller(walk, rule->is_signal))
			continue;
		/* An unknown address that leads nowhere was probably never a return address. */
		if (!frame->module && !frame->site && walk->result->count > 1)
			walk->result->count--;
		return rule->is_entry;
	}
}

static void return_to_leaf(struct unwinder *walk)
{
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		walk->registers[i] = (struct value){VALUE_IN_REGISTER, 0, i};
	walk->registers[REGISTER_SP] = known(walk->snapshot->registers[REGISTER_SP]);
	walk->result->count = 1;
}

static bool walk_from_leaf(struct unwinder *walk)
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

	for (uint64_t slot = 0; slot < RETURN_ADDRESS_SLOTS; slot++) {
		return_to_leaf(walk);
		return_through(walk, walk->registers[REGISTER_SP].at + slot * walk->word_size);
		if (enter_caller(walk, false) && caller->site && caller->site->hints.ends_call &&
		    walk_outwards(walk))
			return true;
	}
	return false;
}

static bool walk_all(struct unwinder *walk)
{
	const struct raw_frame *leaf = &walk->frames[0];

	if (rule_of(leaf)->kind != RULE_NONE)
		return walk_from_leaf(walk);
	if (!(leaf->site && leaf->site->hints.is_frameless) && walk_from_leaf(walk))
		return true;
	return walk_from_frameless_leaf(walk) || walk_from_leaf(walk);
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
	result->truncated = !walk_all(&walk);
}
