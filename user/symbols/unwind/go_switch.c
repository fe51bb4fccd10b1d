/* Follows the Go runtime's switches between a goroutine's stack and its thread's system stack. */
#include "symbols/files/go_table.h"
#include "symbols/unwind/unwinder.h"

/* The frame of newosproc is smaller, and a system stack is larger. */
#define CLONE_CALLER_BYTES 1024

/* Makes the result depend on which goroutine runs here, and on where its stack is. */
static bool begin(struct unwinder *walk)
{
	const struct found_word *words = walk->snapshot->go;

	if (walk->go.is_begun)
		return true;
	/* What was missing is no input, and may be there next time. */
	walk->result->repeatable &= words != NULL;
	if (!words)
		return false;
	for (enum go_word word = GO_CURRENT; word <= GO_HIGH; word++) {
		struct value value = in_memory(words[word].address);

		unwinder_fetch(walk, &value);
	}
	walk->go.is_begun = true;
	walk->go.saved_sp = in_memory(words[GO_SAVED_SP].address);
	walk->go.saved_ip = in_memory(words[GO_SAVED_IP].address);
	walk->go.system_sp = in_memory(words[GO_SYSTEM_SP].address);
	return true;
}

static bool is_on_goroutine(const struct unwinder *walk, uint64_t sp)
{
	return sp >= walk->snapshot->go[GO_LOW].value && sp < walk->snapshot->go[GO_HIGH].value;
}

/* Only a goroutine that this very kind of switch has left counts. */
static bool return_to_goroutine(struct unwinder *walk, enum go_role role)
{
	struct go_switches *go = &walk->go;
	struct raw_frame saved;

	if (!unwinder_fetch(walk, &go->saved_sp) || !is_on_goroutine(walk, go->saved_sp.at) ||
	    !unwinder_fetch(walk, &go->saved_ip) || !unwinder_may_run(walk, go->saved_ip.at))
		return false;
	saved = (struct raw_frame){.address = go->saved_ip.at - (role == GO_GROWS_STACK)};
	walk->finder->find(walk->finder->context, &saved);
	if (!saved.site || saved.module != last_frame(walk)->module ||
	    (rule_of(&saved)->go_role == GO_MARKS_SWITCH) != (role == GO_LEAVES_GOROUTINE))
		return false;
	/* A function asks for more stack before it has a frame. */
	if (role == GO_GROWS_STACK &&
	    (!saved.site->hints.ends_call || rule_of(&saved)->cfa.offset != -RETURN_ADDRESS_OFFSET))
		return false;
	walk->registers[REGISTER_SP] = go->saved_sp;
	walk->registers[REGISTER_IP] = go->saved_ip;
	return true;
}

/*
 * cgocallback has a frame of the same size on each stack. The goroutine's ends in the registers
 * that it had saved before, and the system stack's begins with its own earlier sp.
 */
static bool return_to_system_stack(struct unwinder *walk, const struct rule *rule)
{
	struct go_switches *go = &walk->go;
	uint64_t end = walk->registers[REGISTER_SP].at + rule->cfa.offset;

	if (!unwinder_fetch(walk, &go->system_sp) || is_on_goroutine(walk, go->system_sp.at))
		return false;
	go->saved_sp = known(end);
	go->saved_ip = in_memory(end + RETURN_ADDRESS_OFFSET);
	walk->registers[REGISTER_SP] = go->system_sp;
	go->system_sp = in_memory(go->system_sp.at);
	return true;
}

/* A new thread begins within the call that made it, with the frame pointer of its maker. */
static enum go_step leave_clone(struct unwinder *walk)
{
	struct value *fp = &walk->registers[REGISTER_FP];

	if (!unwinder_fetch(walk, fp))
		return GO_STEP_FAILED;
	return fp->at - walk->registers[REGISTER_SP].at < CLONE_CALLER_BYTES ? GO_STEP_BY_RULE
									     : GO_STEP_OUTERMOST;
}

enum go_step go_switch_stack(struct unwinder *walk)
{
	const struct rule *rule = rule_of(last_frame(walk));
	enum go_role role = rule->go_role;

	walk->go.is_in_scheduler |= role == GO_SCHEDULES;
	if (role == GO_SCHEDULES || role == GO_MARKS_SWITCH)
		return GO_STEP_BY_RULE;
	if (role == GO_STARTS_THREAD)
		return leave_clone(walk);
	/* The goroutine that was preempted is gone, and any other is not the caller. */
	if (walk->go.is_in_scheduler && role == GO_GROWS_STACK)
		return GO_STEP_OUTERMOST;
	if (!begin(walk))
		return GO_STEP_FAILED;

	bool is_there = is_on_goroutine(walk, walk->registers[REGISTER_SP].at);

	if (is_there != (role == GO_CALLS_BACK))
		return GO_STEP_BY_RULE;
	/* Within the switch itself, the saved registers are half written. */
	if (!last_frame_called(walk) ||
	    !(is_there ? return_to_system_stack(walk, rule) : return_to_goroutine(walk, role)))
		return GO_STEP_FAILED;
	return role == GO_GROWS_STACK ? GO_STEP_DONE : GO_STEP_BY_RULE;
}
