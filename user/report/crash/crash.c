#include "report/crash/crash.h"

#include <signal.h>

#include "report/replay/replay.h"
#include "report/replay/space_notes.h"
#include "report/text/region_mode.h"

/* How far below the stack pointer code reaches: the red zone, and stack probes. */
#define STACK_REACH (UINT64_C(16) << 10)

/* The last thing that took the address away from a space. A new mapping clears it. */
struct fate {
	struct change culprit; /* its type is 0 if there was none */
	struct region region;  /* as it was before that */
};

static void *create_fate(const void *parent)
{
	return parent ? g_memdup2(parent, sizeof(struct fate)) : g_new0(struct fate, 1);
}

static bool changes_access(const struct change *change, const struct region *region,
			   const struct fate *fate)
{
	switch (change->type) {
	case CHANGE_ALTER:
		return (change->region.flags ^ region->flags) & REGION_PROTECTION;
	case CHANGE_UNMAP:
		/* mremap() unmaps what it has moved. */
		return fate->culprit.type != CHANGE_MOVE || fate->culprit.tid != change->tid ||
		       fate->culprit.stack != change->stack;
	default:
		return change->type == CHANGE_MOVE;
	}
}

static void follow_address(struct space_notes *fates, const struct replay *replay,
			   const struct change *change, uint64_t address)
{
	const struct space *space;
	const struct region *region;
	struct fate *fate;

	space_notes_follow(fates, change);
	if (address < change->start || address >= change->end)
		return;
	space = replay_space(replay, change->space);
	if (!space)
		return;
	region = region_map_find(space->regions, address);
	fate = space_notes_get(fates, space->id);
	if (change->type == CHANGE_MAP)
		*fate = (struct fate){0};
	else if (region && changes_access(change, region, fate))
		*fate = (struct fate){*change, *region};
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
			   const struct fate *fate)
{
	const struct change *fault = &crash->event->change;

	crash->region = *region;
	if (fault->crash.signal == SIGBUS) {
		bool is_in_file = region->file && !(region->flags & REGION_UNCOUNTED);

		crash->cause = is_in_file && fault->crash.code == BUS_ADRERR
				       ? CRASH_PAST_END_OF_FILE
				       : CRASH_BUS_ERROR;
	} else if (fate->culprit.type == CHANGE_ALTER) {
		crash->cause = CRASH_PROTECTED;
		crash->culprit = fate->culprit;
	} else {
		crash->cause = CRASH_NOT_PERMITTED;
	}
}

static void explain_unmapped(struct crash *crash, const struct space *space,
			     const struct fate *fate)
{
	uint64_t address = crash->event->change.crash.address;
	const struct region *below = region_map_find(space->regions, address - PAGE_BYTES);

	if (fate->culprit.type == CHANGE_UNMAP || fate->culprit.type == CHANGE_MOVE) {
		crash->cause = fate->culprit.type == CHANGE_MOVE ? CRASH_MOVED : CRASH_UNMAPPED;
		crash->culprit = fate->culprit;
		crash->region = fate->region;
		return;
	}
	crash->cause = CRASH_NEVER_MAPPED;
	if (below)
		crash->region = *below;
}

static void explain(struct crash *crash, const struct space *space, const struct fate *fate)
{
	const struct change *fault = &crash->event->change;
	const struct region *region = region_map_find(space->regions, fault->crash.address);
	const struct region *stack = overflowed_stack(space, fault);

	if (stack && fault->crash.signal == SIGSEGV)
		explain_overflow(crash, space, stack);
	else if (region)
		explain_mapped(crash, region, fate);
	else
		explain_unmapped(crash, space, fate);
}

bool crash_explain(struct trace *trace, const struct selection *selection,
		   const struct trace_event *event, struct crash *crash, GError **error)
{
	static const struct note_type type = {create_fate, g_free};
	const struct change *fault = &event->change;
	g_autoptr(Replay) replay = replay_create(trace, selection, 0);
	g_autoptr(SpaceNotes) fates = space_notes_create(&type);
	const struct space *space;

	*crash = (struct crash){.event = event, .cause = CRASH_NO_ADDRESS};
	if (fault->crash.code <= 0 || fault->crash.code == SI_KERNEL)
		return true;
	while (replay_instant(replay).position < event->at.position) {
		const struct change *change = replay_peek(replay, error);

		if (!change)
			return false;
		follow_address(fates, replay, change, fault->crash.address);
		if (!replay_step(replay, error))
			return false;
	}
	space = replay_space(replay, fault->space);
	if (space)
		explain(crash, space, space_notes_get(fates, space->id));
	return true;
}
