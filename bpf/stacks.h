/* The current thread's user stack: its id from the memo, or else a snapshot to unwind. */
#pragma once

#include "memo_lookup.h"
#include "scripts/frames.h"
#include "snapshots.h"

/* Returns the value for an event's `stack`. */
__noinline __u32 capture_stack(__u32 slot, struct tracee *thread, __u64 code)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = user_registers(task);
	struct scratch *scratch = scratch_of(slot);
	bool in_syscall = is_in_syscall(regs);
	__u32 stack;

	if (!scratch || !thread || (task->flags & PF_IO_WORKER))
		return EVENT_STACK_KERNEL;
	if (!report_script(scratch, thread)) {
		count_loss(LOSS_SNAPSHOT);
		return EVENT_STACK_LOST;
	}
	stack = lookup_stack(scratch,
			     memo_root(memo_epoch, code, user_ip(regs), user_sp(regs), in_syscall),
			     thread->mm);
	if (stack != EVENT_STACK_NONE)
		return stack;
	if (take_snapshot(slot, scratch, thread, code))
		return EVENT_STACK_SNAPSHOT;
	count_loss(LOSS_SNAPSHOT);
	return EVENT_STACK_LOST;
}
