#include "symbols/unwind/infer.h"

/* In instructions. */
#define CALLEE_LIMIT 200
#define FUNCTION_LIMIT 6000
#define LONGEST_START_UP 16
/* How many bytes before an address the start of its function is looked for. */
#define ENTRY_WINDOW 16384
#define STRETCH 512 /* of that window at a time */
/* Decoding from the middle of an instruction falls into step within this. */
#define RUN_UP 64

static const struct term first_sp = {.base = REGISTER_SP};

static struct term first_cfa(const struct code *code)
{
	return term_plus(first_sp, code->word_size);
}

static bool are_comparable(struct term a, struct term b)
{
	return a.base == b.base && a.base != BASE_UNKNOWN && !a.load && !b.load;
}

/* Whether a call from `sp` would break the ABI, in a frame with that CFA or that other call. */
static bool is_misaligned(struct term sp, struct term aligned)
{
	return are_comparable(sp, aligned) && (aligned.offset - sp.offset) % CALL_ALIGNMENT;
}

static bool leaves_function(const struct instruction *instruction)
{
	return instruction->operation == OP_RETURN || instruction->operation == OP_JUMP_SLOT;
}

static bool is_call(const struct instruction *instruction)
{
	return instruction->operation == OP_CALL || instruction->operation == OP_CALL_INDIRECT;
}

/* Where the return address is, at an instruction that leaves the function. */
static struct term return_slot(const struct path *path, const struct instruction *instruction)
{
	return term_plus(path->registers[REGISTER_SP],
			 instruction->operation == OP_JUMP_SLOT ? instruction->offset : 0);
}

struct callee {
	enum { NEVER_RETURNS, MAY_RETURN, RETURNS } end; /* the last without a call of its own */
	int32_t popped;					 /* bytes of its arguments */
};

struct callee_search {
	struct code *code;
	struct callee callee;
	bool is_nested; /* its own callees are not studied */
};

static struct callee study_callee(struct code *code, const struct path *path,
				  const struct instruction *call, bool is_nested);

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool callee_goes_on(const struct callee_search *search, struct path *path,
			   const struct instruction *call)
{
	bool is_odd = path->passed_call &&
		      is_misaligned(path->registers[REGISTER_SP], first_cfa(search->code));
	unsigned end =
		search->is_nested ? MAY_RETURN : study_callee(search->code, path, call, true).end;

	path->passed_call = true;
	return end == RETURNS || (end == MAY_RETURN && !is_odd);
}

static enum verdict seek_callee_end(void *context, struct path *path,
				    const struct instruction *instruction)
{
	struct callee_search *search = context;
	const struct term cfa = first_cfa(search->code), slot = return_slot(path, instruction);

	if (is_call(instruction))
		return callee_goes_on(search, path, instruction) ? PATH_GOES_ON : PATH_ENDS;
	if (!leaves_function(instruction) && instruction->operation != OP_JUMP_COMPUTED)
		return PATH_GOES_ON;
	/* From where a call is made, it is the next function that returns. */
	if (leaves_function(instruction) && are_comparable(slot, cfa) && !is_misaligned(slot, cfa))
		return PATH_ENDS;
	search->callee.end = MAY_RETURN;
	if (instruction->operation == OP_RETURN && same_term(slot, first_sp))
		search->callee = (struct callee){path->passed_call ? MAY_RETURN : RETURNS,
						 instruction->offset};
	return ALL_PATHS_END;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static struct callee study_callee(struct code *code, const struct path *path,
				  const struct instruction *call, bool is_nested)
{
	if (call->operation != OP_CALL)
		return (struct callee){call->enters_kernel ? RETURNS : MAY_RETURN, 0};

	void *key = GSIZE_TO_POINTER(2 * call->target + is_nested);
	struct callee *known = g_hash_table_lookup(code->callees, key);
	uint8_t following = code_instruction(code, path->address + call->length).operation;

	if (!known) {
		struct callee_search search = {code, {NEVER_RETURNS, 0}, is_nested};
		struct path start = path_start(call->target);

		if (!paths_follow(code, &start, CALLEE_LIMIT, seek_callee_end, &search))
			search.callee.end = MAY_RETURN;
		known = g_memdup2(&search.callee, sizeof(*known));
		g_hash_table_insert(code->callees, key, known);
	}
	/* A function that can return may be declared not to, and then the next one starts here. */
	if (known->end == RETURNS && (following == OP_PADDING || following == OP_PUSH))
		return (struct callee){MAY_RETURN, known->popped};
	return *known;
}

/*
 * What follows a call that never returns is other code, mostly another function. That shows in the
 * stack's alignment, which is the same at each call and a word off at a function's start. Only for
 * a callee in the same file may a compiler not align the stack.
 */
static enum verdict pass_call(struct code *code, struct path *path, const struct instruction *call)
{
	struct callee callee = study_callee(code, path, call, false);
	struct term *sp = &path->registers[REGISTER_SP];

	if (callee.end == NEVER_RETURNS)
		return PATH_ENDS;
	if (callee.end == MAY_RETURN) {
		if (is_misaligned(*sp, path->call_sp))
			return PATH_ENDS;
		if (sp->base != BASE_UNKNOWN)
			path->call_sp = *sp;
	}
	*sp = term_plus(*sp, callee.popped);
	path->passed_call = true;
	return PATH_GOES_ON;
}

static struct term saved_at(int32_t offset)
{
	return (struct term){.base = BASE_CFA, .offset = offset, .load = true};
}

/* No snapshot has the word that this names. */
static struct term lost(void)
{
	return saved_at(INT32_MIN);
}

struct return_search {
	struct code *code;
	struct rule *rule;
	bool is_interrupted;
	bool saw_return, paths_disagree, is_certain;
	struct path at_switch; /* the first computed jump; its address is 0 if there is none */
};

/* Code that takes sp from anywhere else switches stacks. */
static bool can_be_cfa(const struct return_search *search, const struct path *path, struct term cfa)
{
	if (cfa.base >= BASE_MOVED)
		return false;
	if (cfa.base == REGISTER_SP)
		return cfa.offset >= 0;
	/* In a prologue, that word may be yet to be pushed. */
	if (cfa.base == REGISTER_FP)
		return !cfa.load || !search->is_interrupted;
	/* For a moment, any register may hold the end of the probes, or a realigned frame's CFA. */
	return !cfa.load && (is_preserved(search->code, cfa.base) ||
			     (search->is_interrupted && (path->was_probed || !cfa.offset)));
}

static bool fits_calls(const struct path *path, struct term cfa)
{
	return !are_comparable(cfa, path->call_sp) ||
	       (cfa.offset > path->call_sp.offset && !is_misaligned(path->call_sp, cfa));
}

static bool rule_at_return(struct rule *rule, const struct return_search *search,
			   const struct path *path, struct term slot)
{
	const int word_size = search->code->word_size;
	struct term cfa = term_plus(slot, word_size), ip = path_read(path, slot);

	*rule = (struct rule){RULE_KNOWN, .cfa = cfa};
	if (!can_be_cfa(search, path, cfa) || !fits_calls(path, cfa))
		return false;
	/* vfork keeps its return address in a register. */
	if (same_term(cfa, first_sp) && (ip.load || ip.base >= BASE_MOVED))
		return false;
	if (!same_term(cfa, first_sp) && path_has_written(path, slot))
		return false;
	rule_add_change(rule, REGISTER_IP, same_term(cfa, first_sp) ? ip : saved_at(-word_size));
	for (unsigned i = 0; i < REGISTER_IP; i++) {
		struct term value = path->registers[i];

		if (!is_preserved(search->code, i) || same_term(value, (struct term){.base = i}))
			continue;
		if (value.base >= BASE_MOVED)
			value = lost();
		else if (value.load && !value.addend && !cfa.load && value.base == cfa.base)
			value = saved_at(value.offset - cfa.offset);
		rule_add_change(rule, i, value);
	}
	return true;
}

static enum verdict seek_return(void *context, struct path *path,
				const struct instruction *instruction)
{
	struct return_search *search = context;
	struct rule rule;

	if (is_call(instruction))
		return pass_call(search->code, path, instruction);
	if (instruction->operation == OP_JUMP_COMPUTED && !search->at_switch.address)
		search->at_switch = *path;
	if (!leaves_function(instruction))
		return PATH_GOES_ON;
	if (!rule_at_return(&rule, search, path, return_slot(path, instruction)))
		return PATH_ENDS;
	/* Without a call on the way, nothing can have misled this path. */
	if (!search->saw_return || !path->passed_call) {
		*search->rule = rule;
		search->saw_return = true;
		search->is_certain = !path->passed_call;
	}
	search->paths_disagree = !same_term(rule.cfa, search->rule->cfa);
	return search->paths_disagree || !path->passed_call ? ALL_PATHS_END : PATH_GOES_ON;
}

struct entry_search {
	struct code *code;
	uint64_t address; /* in the call, or in the interrupted instruction */
	struct path there;
	bool has_arrived, has_evidence, is_refuted;
};

/* Where a path from a function's start has saved that value, or else lost(). */
static struct term saved_value(const struct code *code, const struct path *path, struct term value)
{
	const struct term fp = path->registers[REGISTER_FP];

	for (const struct slot *slot = path->slots; slot < path->slots + path->slot_count; slot++) {
		if (!same_term(slot->value, value))
			continue;
		if (are_comparable(slot->place, first_sp))
			return saved_at(slot->place.offset - code->word_size);
		if (are_comparable(slot->place, fp))
			return (struct term){slot->place.offset - fp.offset, 0, REGISTER_FP, true};
	}
	return lost();
}

/* What a register held in the caller. */
static struct term kept_value(const struct code *code, const struct path *path, unsigned index)
{
	const struct term original = {.base = index}, saved = saved_value(code, path, original);

	return same_term(saved, lost()) && same_term(path->registers[index], original) ? original
										       : saved;
}

/* Its base is the frame pointer if the path has set one, as another may have passed an alloca. */
static struct term cfa_from_entry(struct code *code, const struct path *path)
{
	const struct term fp = path->registers[REGISTER_FP];
	uint8_t base = same_term(path_read(path, fp), (struct term){.base = REGISTER_FP})
			       ? REGISTER_FP
			       : REGISTER_SP;

	if (are_comparable(path->registers[base], first_sp))
		return (struct term){code->word_size - path->registers[base].offset, .base = base};

	/* A frame that is realigned and has an alloca holds its CFA, after its prologue. */
	struct term saved = saved_value(code, path, first_cfa(code));

	if (saved.base == base)
		return saved;
	for (unsigned i = 0; i < REGISTER_IP; i++)
		if (same_term(path->registers[i], first_cfa(code)) &&
		    code_instruction(code, path->address).operation == OP_PUSH)
			return (struct term){.base = i};
	return (struct term){.base = BASE_UNKNOWN};
}

static bool keeps_registers(const struct code *code, const struct path *path)
{
	for (unsigned i = 0; i < REGISTER_IP; i++)
		if (is_preserved(code, i) && same_term(kept_value(code, path, i), lost()))
			return false;
	return true;
}

/*
 * A function starts here if its first calls are aligned and have the caller's registers saved, and
 * if its first returns are balanced.
 */
static enum verdict seek_address(void *context, struct path *path,
				 const struct instruction *instruction)
{
	struct entry_search *search = context;
	const struct term cfa = first_cfa(search->code);
	struct term sp = path->registers[REGISTER_SP];
	bool fits, is_first = !path->passed_call;

	if (search->address - path->address < instruction->length && !search->has_arrived) {
		search->there = *path;
		search->has_arrived = is_first = true;
		path->passed_call = false;
	}
	if (are_comparable(sp, first_sp) && sp.offset > 0) {
		fits = false;
	} else if (is_call(instruction)) {
		fits = !is_misaligned(sp, cfa);
		/* A callee that needs no alignment says nothing either way. */
		if (!fits && study_callee(search->code, path, instruction, false).end == RETURNS) {
			pass_call(search->code, path, instruction);
			path->passed_call = !is_first;
			return PATH_GOES_ON;
		}
		fits &= keeps_registers(search->code, path) || !are_comparable(sp, first_sp);
	} else if (leaves_function(instruction)) {
		sp = return_slot(path, instruction);
		fits = !are_comparable(sp, first_sp) || !sp.offset;
	} else {
		/* A jump after the frame is given up is a tail call, and as good as a return. */
		search->has_evidence |= instruction->operation == OP_JUMP_COMPUTED && is_first &&
					path->had_frame && same_term(sp, first_sp);
		path->had_frame |= !same_term(sp, first_sp);
		return PATH_GOES_ON;
	}
	search->has_evidence |= is_first && fits &&
				(are_comparable(sp, first_sp) ||
				 cfa_from_entry(search->code, path).base == REGISTER_FP);
	search->is_refuted = is_first && !fits;
	if (!fits)
		return is_first ? ALL_PATHS_END : PATH_ENDS;
	return is_call(instruction) ? pass_call(search->code, path, instruction) : PATH_GOES_ON;
}

/* `path` came from the function's start. */
static void rule_from_entry(struct rule *rule, struct code *code, const struct path *path)
{
	struct term cfa = cfa_from_entry(code, path);

	if (cfa.base == BASE_UNKNOWN)
		return;
	*rule = (struct rule){RULE_KNOWN, .cfa = cfa};
	rule_add_change(rule, REGISTER_IP, saved_at(-code->word_size));
	for (unsigned i = 0; i < REGISTER_IP; i++) {
		struct term value = kept_value(code, path, i);

		if (is_preserved(code, i) && value.load)
			rule_add_change(rule, i, value);
	}
}

/* The instructions in the stretch up to `address` that nothing falls into, unless it is a call. */
static GArray *possible_entries(struct code *code, uint64_t address)
{
	GArray *entries = g_array_new(false, false, sizeof(uint64_t));
	bool follows_end = false;

	for (uint64_t at = address - MIN(address, STRETCH + RUN_UP); at <= address;) {
		struct instruction instruction = code_instruction(code, at);

		if (instruction.operation != OP_PADDING) {
			if (follows_end && address - at < STRETCH)
				g_array_append_val(entries, at);
			follows_end = instruction.operation >= OP_JUMP || is_call(&instruction);
		}
		at += instruction.length;
	}
	return entries;
}

static bool follow_from(struct rule *rule, struct code *code, uint64_t entry, uint64_t address)
{
	struct entry_search search = {code, address, .has_arrived = false};
	struct path start = path_start(entry);

	paths_follow(code, &start, FUNCTION_LIMIT, seek_address, &search);
	if (!search.has_arrived || !search.has_evidence || search.is_refuted)
		return false;
	rule_from_entry(rule, code, &search.there);
	return true;
}

/* The nearest start of a function that leads to `address` gives the rule. */
static void follow_from_entry(struct rule *rule, struct code *code, uint64_t address)
{
	*rule = (struct rule){RULE_NONE};
	for (uint64_t back = 0; back < MIN(address, ENTRY_WINDOW); back += STRETCH) {
		g_autoptr(GArray) entries = possible_entries(code, address - back);

		for (guint i = entries->len; i-- && code->budget > 0;)
			if (follow_from(rule, code, g_array_index(entries, uint64_t, i), address))
				return;
	}
}

/*
 * The ABI has the outermost frame clear its frame pointer. Other code may do so too, but not just
 * after a system call, as a new thread does.
 */
static bool starts_thread(struct code *code, uint64_t address)
{
	g_autoptr(GArray) entries = possible_entries(code, address);
	uint64_t from = entries->len ? g_array_index(entries, uint64_t, entries->len - 1) : address;
	bool is_new = false, has_cleared = false;

	for (int count = 0; from < address; count++) {
		struct instruction instruction = code_instruction(code, from);

		if (instruction.operation == OP_SYSTEM_CALL) {
			is_new = true;
			has_cleared = false;
			count = 0;
		}
		if (instruction.operation >= OP_JUMP || count > LONGEST_START_UP)
			is_new = false;
		has_cleared |= instruction.operation == OP_ZERO && instruction.reg == REGISTER_FP;
		from += instruction.length;
	}
	return is_new && has_cleared;
}

/*
 * In an endless loop around a switch, a case neither returns nor can be found from the function's
 * start. But both lead to the switch.
 */
static void follow_to_switch(struct rule *rule, struct code *code, const struct path *path)
{
	follow_from_entry(rule, code, path->address);

	struct term base = path->registers[rule->cfa.base];

	/* Without a frame it may be a tail call, and with a smaller one another function's switch.
	 */
	if (rule->kind != RULE_KNOWN || !are_comparable(base, rule->cfa) || base.offset < 0 ||
	    rule->cfa.offset <= code->word_size ||
	    !fits_calls(path, term_plus(base, rule->cfa.offset)))
		*rule = (struct rule){RULE_NONE};
	else
		rule->cfa.offset += base.offset;
}

void infer_rule(struct rule *rule, struct code *code, uint64_t address, bool is_after_call)
{
	struct return_search search = {code, rule, .is_interrupted = !is_after_call};
	struct path start = path_start(address);

	*rule = (struct rule){RULE_NONE};
	if (is_after_call) {
		struct instruction call = code_call_before(code, address);

		if (call.operation == OP_STOP)
			return;
		start.address = address - call.length;
		address--;
	}
	paths_follow(code, &start, FUNCTION_LIMIT, seek_return, &search);
	if (search.is_certain)
		return;
	if (!search.saw_return && starts_thread(code, address)) {
		rule->kind = RULE_OUTERMOST;
		return;
	}

	struct rule second;

	follow_from_entry(&second, code, address);
	if (second.kind == RULE_NONE && !search.saw_return && search.at_switch.address)
		follow_to_switch(&second, code, &search.at_switch);
	/* Only the way back can be misled by a call that never returns at the address itself. */
	if (!search.saw_return || search.paths_disagree ||
	    (second.kind == RULE_KNOWN && are_comparable(second.cfa, rule->cfa) &&
	     !same_term(second.cfa, rule->cfa)))
		*rule = second;
}

bool infer_frame_pointers(struct code *code, uint64_t address)
{
	unsigned saves = 0, frames = 0;

	for (uint64_t at = address - MIN(address, ENTRY_WINDOW); at <= address;) {
		struct instruction instruction = code_instruction(code, at);

		if (instruction.reg == REGISTER_FP) {
			saves += instruction.operation == OP_PUSH;
			frames += instruction.operation == OP_SET &&
				  instruction.base == REGISTER_SP && !instruction.offset;
		}
		at += instruction.length;
	}
	return 2 * frames >= saves;
}

struct reach_search {
	uint64_t address;
	bool may_reach;
};

static enum verdict seek_reach(void *context, struct path *path,
			       const struct instruction *instruction)
{
	struct reach_search *search = context;

	search->may_reach = search->address - path->address < instruction->length ||
			    instruction->operation == OP_JUMP_SLOT ||
			    instruction->operation == OP_JUMP_COMPUTED;
	return search->may_reach ? ALL_PATHS_END : PATH_GOES_ON;
}

bool infer_may_reach(struct code *code, uint64_t function, uint64_t address)
{
	struct reach_search search = {address, false};
	struct path start = path_start(function);

	return !paths_follow(code, &start, FUNCTION_LIMIT, seek_reach, &search) || search.may_reach;
}
