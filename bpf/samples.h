/* The reports of the heap sampler, which come through a uprobe on a function of its own. */
#pragma once

#include "faults.h"
#include "sampler.h"

/* Unlike a tracepoint's program, this one can be preempted by itself. Returns SLOTS if none. */
static __always_inline __u32 claim_slot(void)
{
	for (__u32 slot = SLOT_SAMPLE; slot <= SLOT_LAST_SAMPLE; slot++) {
		struct scratch *scratch = scratch_of(slot);

		if (scratch && !__sync_val_compare_and_swap(&scratch->is_claimed, 0, 1))
			return slot;
	}
	return SLOTS;
}

__noinline int send_sample(struct tracee *thread, struct traced_mm *space, __u32 stack)
{
	struct pt_regs *regs = user_registers(bpf_get_current_task_btf());
	struct sample_event event;

	if (!thread || !space)
		return 0;
	read_probed_values(regs, event.values);
	event.head = thread_head(thread, EVENT_SAMPLE, probed_report(regs));
	event.head.stack = stack;
	if (flush_unsent(space, PRIORITY_RESUME) &&
	    try_send(&event.head, sizeof(event),
		     event.head.cause == SAMPLER_FREE ? PRIORITY_SCAN : PRIORITY_NORMAL, false))
		return 0;
	space->lost_samples = 1;
	space->has_unsent = 1;
	count_mm_loss(space, LOSS_RING_FULL);
	return 0;
}

SEC("uprobe")
int on_sample(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct tracee *thread = thread_of(task);
	struct traced_mm *space = thread ? space_with_id(thread->space) : NULL;
	__u32 report = probed_report(user_registers(task)), stack = EVENT_STACK_NONE, slot;
	struct scratch *scratch;

	if (!thread || !space)
		return 0;
	if (report == SAMPLER_BLOCK || report == SAMPLER_BEGIN) {
		slot = claim_slot();
		scratch = scratch_of(slot);
		if (scratch) {
			finish_fault(slot, thread);
			stack = capture_stack(slot, thread, space->code);
			scratch->is_claimed = 0;
		} else {
			stack = EVENT_STACK_LOST;
			count_loss(LOSS_SNAPSHOT);
		}
	}
	send_sample(thread, space, stack);
	return 0;
}
