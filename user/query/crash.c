#include "query/crash.h"

#include <signal.h>

#include "query/replay/space_notes.h"
#include "text/region_mode.h"

/* How far below the stack pointer code reaches: the red zone, and stack probes. */
#define STACK_REACH (UINT64_C(16) << 10)

/* The last thing that took the address away from a space. A new mapping clears it. */
struct address_history {
	struct change culprit; /* its type is 0 if there was none */
	struct region region;  /* as it was before that */
};

/* The search for one crash's cause. */
struct cause_search {
	struct replay *replay;
	struct crash *crash;
	struct space_notes *histories;
};

static void *create_history(const void *parent)
{
	return parent ? g_memdup2(parent, sizeof(struct address_history))
		      : g_new0(struct address_history, 1);
}

static bool changes_access(const struct change *change, const struct region *region,
			   const struct address_history *history)
{
	switch (change->type) {
	case CHANGE_ALTER:
		return (change->region.flags ^ region->flags) & REGION_PROTECTION;
	case CHANGE_UNMAP:
		/* mremap() unmaps what it has moved. */
		return history->culprit.type != CHANGE_MOVE ||
		       history->culprit.tid != change->tid ||
		       history->culprit.stack != change->stack;
	default:
		return change->type == CHANGE_MOVE;
	}
}

static void follow_address(void *context, const struct change *change)
{
	const struct cause_search *search = context;
	uint64_t address = search->crash->event->change.crash.address;
	const struct space *space;
	const struct region *region;
	struct address_history *history;

	if (address < change->start || address >= change->end)
		return;
	space = replay_space(search->replay, change->space);
	if (!space)
		return;
	region = region_map_find(space->regions, address);
	history = space_notes_get(search->histories, space->id);
	if (change->type == CHANGE_MAP)
		*history = (struct address_history){0};
	else if (region && changes_access(change, region, history))
		*history = (struct address_history){*change, *region};
}

/* The stack, if the address lies below it and the stack pointer is at its very end or beyond. */
static const struct region *overflowed_stack(const struct space *space, const struct change *fault)
{
	uint64_t pointer = fault->crash.stack_pointer, address = fault->crash.address;
	const struct region *stack = region_map_next(space->regions, pointer);

	while (stack && !(stack->flags & REGION_WRITE))
		stack = region_map_next(space->regions, stack->end);
	if (!stack || pointer < STACK_REACH || address < pointer - STACK_REACH)
		return NULL;
	return address < stack->start ? stack : NULL;
}

static void explain_overflow(struct crash *crash, const struct space *space,
			     const struct region *stack)
{
	const struct region *above;

	crash->cause = CRASH_STACK_OVERFLOW;
	crash->region = *stack;
	if (!(stack->flags & REGION_GROWS_DOWN))
		return;
	/* Each step of its growth is a region. */
	crash->stack_limit = space->stack_limit;
	while ((above = region_map_find(space->regions, crash->region.end)) &&
	       above->flags & REGION_GROWS_DOWN)
		crash->region.end = above->end;
}

static void explain_mapped(struct crash *crash, const struct region *region,
			   const struct address_history *history)
{
	const struct change *fault = &crash->event->change;

	crash->region = *region;
	if (fault->crash.signal == SIGBUS) {
		bool is_in_file = region->file && !(region->flags & REGION_UNCOUNTED);

		crash->cause = is_in_file && fault->crash.code == BUS_ADRERR
				       ? CRASH_PAST_END_OF_FILE
				       : CRASH_BUS_ERROR;
	} else if (history->culprit.type == CHANGE_ALTER) {
		crash->cause = CRASH_PROTECTED;
		crash->culprit = history->culprit;
	} else {
		crash->cause = CRASH_NOT_PERMITTED;
	}
}

static void explain_unmapped(struct crash *crash, const struct space *space,
			     const struct address_history *history)
{
	uint64_t address = crash->event->change.crash.address;
	const struct region *below = region_map_find(space->regions, address - PAGE_BYTES);

	if (history->culprit.type == CHANGE_UNMAP || history->culprit.type == CHANGE_MOVE) {
		crash->cause = history->culprit.type == CHANGE_MOVE ? CRASH_MOVED : CRASH_UNMAPPED;
		crash->culprit = history->culprit;
		crash->region = history->region;
		return;
	}
	crash->cause = CRASH_NEVER_MAPPED;
	if (below)
		crash->region = *below;
}

static void explain(void *context)
{
	const struct cause_search *search = context;
	struct crash *crash = search->crash;
	const struct change *fault = &crash->event->change;
	const struct space *space = replay_space(search->replay, fault->space);
	const struct region *region, *stack;
	const struct address_history *history;

	if (!space)
		return;
	region = region_map_find(space->regions, fault->crash.address);
	stack = overflowed_stack(space, fault);
	history = space_notes_get(search->histories, space->id);
	if (stack && fault->crash.signal == SIGSEGV)
		explain_overflow(crash, space, stack);
	else if (region)
		explain_mapped(crash, region, history);
	else
		explain_unmapped(crash, space, history);
}

static void observe_crash(struct replay *replay, struct crash *crash)
{
	struct cause_search *search = replay_new(replay, struct cause_search);

	*search = (struct cause_search){replay, crash,
					space_notes_observe(replay, create_history, g_free)};
	replay_observe(replay, (struct observer){search, .before = follow_address});
	replay_schedule(replay, crash->event->at, explain, search);
}

struct crashes *crashes_observe(struct replay *replay, const struct selection *selection)
{
	struct crashes *crashes = replay_new(replay, struct crashes);

	crashes->events = replay_keep(replay, selection_events(selection, CHANGE_CRASH),
				      (GDestroyNotify)g_ptr_array_unref);
	for (guint i = 0; i < MIN(crashes->events->len, MAX_EXPLAINED_CRASHES); i++) {
		const struct trace_event *event = crashes->events->pdata[i];

		crashes->explained[i] = (struct crash){.event = event, .cause = CRASH_NO_ADDRESS};
		if (event->change.crash.code > 0 && event->change.crash.code != SI_KERNEL)
			observe_crash(replay, &crashes->explained[i]);
	}
	return crashes;
}
