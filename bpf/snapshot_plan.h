/* Which parts of the current thread's stacks a snapshot copies. */
#pragma once

#include "goroutines.h"
#include "regions.h"
#include "swapped_stacks.h"

/* Above the initial stack pointer lie only the arguments, but an unwinder may peek at a few. */
#define STACK_TOP_MARGIN 64
/* A copy of up to this size needs no credit. */
#define MODEST_STACK_SIZE (256 << 10)

struct stack_credit stack_credits[STACK_CREDITS];

/*
 * How much of a stack to copy. A deep one is taken whole at once, since a short program has no time
 * to learn. That stops while the ring is short of room, and once the collector has found it
 * useless.
 */
__noinline __u64 budget_for(struct snapshot_event *snapshot, __u64 depth)
{
	if (!snapshot)
		return 0;

	struct stack_credit credit = stack_credits[snapshot->head.tid % STACK_CREDITS];
	__u64 room = MAX_SNAPSHOT_SIZE - snapshot_size(snapshot);
	__u64 usual = MIN(settings.stack_size, room), limit = MIN(settings.stack_limit, room);
	__u64 wanted = MIN(depth, limit);
	bool is_worth = credit.tid == snapshot->head.tid ? credit.credit > 0 : wanted == depth;

	if (wanted <= usual)
		return usual;
	if ((is_worth || depth <= MODEST_STACK_SIZE) &&
	    ring_admits(ring_used() + wanted, PRIORITY_GROWN_SNAPSHOT)) {
		snapshot->head.flags |= SNAPSHOT_GROWN;
		return wanted;
	}
	snapshot->head.flags |= SNAPSHOT_HELD_BACK;
	return usual;
}

/* Without `has_top`, `top` is only the end of the region. */
__noinline int plan_piece(struct snapshot_event *snapshot, __u32 use, __u64 start, __u64 top,
			  bool has_top)
{
	__u64 depth = top - start, size;

	if (!snapshot || start >= top)
		return 0;
	size = budget_for(snapshot, depth);
	size = MIN(size, depth);
	if (size < depth && has_top && use == PIECE_CURRENT) {
		snapshot->pieces[PIECE_TAIL] =
			(struct piece_extent){top - size / TAIL_SHARE, size / TAIL_SHARE};
		size -= size / TAIL_SHARE;
	}
	snapshot->pieces[use == PIECE_CURRENT ? PIECE_CURRENT : PIECE_OTHER] =
		(struct piece_extent){start, size, MIN(depth - size, (__u32)-1 >> 1), has_top};
	return 0;
}

/* For a stack that is no goroutine's. `top` is that of the thread's own, unless it is 0. */
__noinline int plan_stack(__u32 slot, __u32 use, __u64 sp, __u64 top)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scratch *scratch = scratch_of(slot);
	__u64 start = sp - RED_ZONE, end = start + settings.stack_size, region = 0;
	struct mm_struct *mm = task->mm;

	if (!scratch)
		return 0;
	if (find_region(slot, as_number(mm), sp) && scratch->found.vma) {
		region = scratch->found.vma;
		end = scratch->found.end;
	}
	if (!top) {
		top = mm->start_stack + STACK_TOP_MARGIN;
		if (task->pid != task->tgid ||
		    (top > end && thread_pointer(task) > sp && thread_pointer(task) <= end))
			top = thread_pointer(task);
	}
	if (sp - task->sas_ss_sp < task->sas_ss_size) {
		/* The interrupted frames are on the thread's own stack. */
		end = task->sas_ss_sp + task->sas_ss_size;
		plan_piece(&scratch->snapshot, use, start, end, false);
		if (find_region(slot, as_number(mm), top - 1) && scratch->found.vma) {
			start = top - budget_for(&scratch->snapshot, top - scratch->found.start);
			start = MAX(start, scratch->found.start);
			scratch->snapshot.pieces[PIECE_TAIL] =
				(struct piece_extent){start, top - start};
		}
	} else if (sp < top && top <= end) {
		plan_piece(&scratch->snapshot, use, start, top, true);
		if (region)
			watch_stack(region, start, top);
	} else {
		plan_piece(&scratch->snapshot, use, start, end, false);
	}
	return 0;
}

static __always_inline void plan_snapshot(__u32 slot, struct snapshot_event *snapshot, __u64 mm)
{
	__u64 system = find_goroutine(snapshot, mm), sp = snapshot->registers[REGISTER_SP];
	const struct found_word *go = snapshot->go;
	bool has_goroutine = go[GO_GOROUTINE].address;

	__builtin_memset(snapshot->pieces, 0, sizeof(snapshot->pieces));
	if (has_goroutine && sp >= go[GO_LOW].value && sp < go[GO_HIGH].value) {
		plan_piece(snapshot, PIECE_CURRENT, sp - RED_ZONE, go[GO_HIGH].value, true);
		/* Only with cgo can C have called it. */
		if (!is_go_thread(go))
			plan_stack(slot, PIECE_OTHER, go[GO_SYSTEM_SP].value, 0);
		return;
	}
	plan_stack(slot, PIECE_CURRENT, sp,
		   system && is_go_thread(go) ? top_of_g(mm, system) + STACK_TOP_MARGIN : 0);
	if (has_goroutine && go[GO_SAVED_SP].value >= go[GO_LOW].value)
		plan_piece(snapshot, PIECE_OTHER, go[GO_SAVED_SP].value, go[GO_HIGH].value, true);
}
