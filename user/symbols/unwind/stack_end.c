/* Where a walk stops short of a thread's start: at the start of a fiber, or at a cut. */
#include <glib.h>

#include "symbols/unwind/unwinder.h"

/* A frame without rules that is larger than this could pass for the start of a fiber. */
#define SEARCHED_BYTES (12 << 10)

static uint64_t last_sp(const struct unwinder *walk)
{
	return walk->result->stack_pointers[walk->result->count - 1];
}

static bool may_be_return_address(const struct unwinder *walk, uint64_t word)
{
	struct raw_frame frame = {.address = word - 1};

	if (!unwinder_may_run(walk, word))
		return is_swapped_word(walk, word);
	walk->finder->find(walk->finder->context, &frame);
	if (frame.site && frame.site->rule)
		return frame.site->hints.ends_call;
	return frame.site || frame.module;
}

static bool has_no_return_address(const struct unwinder *walk, uint64_t start, uint64_t end)
{
	uint64_t word;

	for (; start + walk->word_size <= end; start += walk->word_size)
		if (!unwinder_peek(walk, start, &word) || may_be_return_address(walk, word))
			return false;
	return true;
}

/*
 * Code without frame pointers may have a null one by chance, but then its caller's address lies
 * further up. These words are no inputs: what they prove is true of the code in any other fiber.
 */
static bool has_no_caller_above(const struct unwinder *walk)
{
	const struct stack_piece *piece = &walk->snapshot->pieces[PIECE_CURRENT];
	uint64_t sp = last_sp(walk), end = piece->address + piece->size + piece->rest;

	/* A tail without a top belongs to a signal's stack. */
	if (sp - piece->address > piece->size ||
	    (!piece->has_top && walk->snapshot->pieces[PIECE_TAIL].size))
		return false;
	return has_no_return_address(walk, sp,
				     piece->has_top ? end : MIN(end, sp + SEARCHED_BYTES));
}

/*
 * makecontext() plants a function's very start, and a saved context may lie just above its stack.
 * So there it is enough that the frame pointer has skipped no caller on the way.
 */
static bool is_planted_nearby(const struct unwinder *walk)
{
	if (!last_frame(walk)->is_planted)
		return false;

	uint64_t inner = walk->result->stack_pointers[walk->result->count - 2];

	return last_sp(walk) - inner <= SEARCHED_BYTES &&
	       has_no_return_address(walk, inner, last_sp(walk) - walk->word_size);
}

static bool was_never_called(const struct unwinder *walk)
{
	const struct raw_frame *frame = last_frame(walk);

	return last_frame_called(walk) && (frame->is_planted || !frame->site->hints.ends_call);
}

static bool follows_no_call(const struct unwinder *walk, uint64_t address)
{
	struct raw_frame frame = {.address = address - 1};

	walk->finder->find(walk->finder->context, &frame);
	return frame.module && !may_be_return_address(walk, address);
}

/* What the maker of a fiber leaves in place of a caller. */
static bool has_mark_of_start(struct unwinder *walk)
{
	const struct stack_piece *piece = &walk->snapshot->pieces[PIECE_CURRENT];
	struct value *ip = &walk->registers[REGISTER_IP], *fp = &walk->registers[REGISTER_FP];

	if (was_never_called(walk))
		return true;
	if (rule_of(last_frame(walk))->kind != RULE_KNOWN)
		return (ip->source == VALUE_KNOWN && (!ip->at || follows_no_call(walk, ip->at))) ||
		       (unwinder_fetch(walk, fp) && !fp->at);
	if (walk->missed)
		return !piece->rest && walk->missed == piece->address + piece->size;
	return ip->source == VALUE_KNOWN && !unwinder_may_run(walk, ip->at);
}

/* CUT_NONE if no larger copy would have had the word. */
static enum cut_cause cause_of_miss(const struct unwinder *walk)
{
	const struct stack_piece *pieces = walk->snapshot->pieces, *tail = &pieces[PIECE_TAIL];
	uint64_t word;

	if (!walk->missed)
		return CUT_NONE;
	if (unwinder_peek(walk, walk->missed, &word))
		return CUT_SWAPPED;
	for (const struct stack_piece *piece = pieces; piece < pieces + STACK_PIECES; piece++) {
		/* What passes for a frame pointer may point anywhere in the heap around a fiber. */
		bool is_unsure = !piece->has_top && rule_of(last_frame(walk))->kind == RULE_NONE;
		uint64_t rest = is_unsure ? MIN(piece->rest, SEARCHED_BYTES) : piece->rest;

		if (rest && walk->missed - piece->address < piece->size + rest)
			return piece->size + (piece->has_top ? rest : 1) > MAX_STACK_SIZE
				       ? CUT_MAXIMUM
				       : CUT_SIZE;
	}
	/* The frames that a signal interrupted, below the part of their stack that was copied. */
	if (tail->size && walk->missed < tail->address && last_sp(walk) < tail->address &&
	    tail->address + tail->size - last_sp(walk) <= MAX_STACK_SIZE)
		return CUT_SIZE;
	return CUT_NONE;
}

enum cut_cause judge_end(struct unwinder *walk)
{
	const struct raw_frame *frame = last_frame(walk);
	bool is_readable = frame->site && frame->site->rule;
	enum cut_cause cause = cause_of_miss(walk);

	if (walk->result->count == UNWIND_MAX_FRAMES)
		return CUT_FRAMES;
	if (frame->module && is_readable && has_mark_of_start(walk) &&
	    (is_planted_nearby(walk) || has_no_caller_above(walk))) {
		/* The byte before a planted address is some other function's. */
		walk->result->count -= was_never_called(walk) && !frame->is_planted;
		return CUT_NONE;
	}
	/* An unknown address that leads nowhere was probably never a return address. */
	if (!frame->module && !frame->site && walk->result->count > 1)
		walk->result->count--;
	if (cause)
		return cause;
	if (frame->module && frame->site && !is_readable)
		return CUT_UNREADABLE;
	return rule_of(frame)->kind == RULE_KNOWN || frame->is_planted ? CUT_SWITCH : CUT_NO_RULES;
}
