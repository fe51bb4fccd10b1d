/* Page faults. They say where and who; the amount comes later, from the counters. */
#pragma once

#include "compat/thread_caches.h"
#include "forced_copies.h"
#include "swapped_stacks.h"

/* Reports what is left of the thread's previous fault. */
static __always_inline void finish_fault(__u32 slot, struct tracee *thread)
{
	check_fault_ended(thread);
	thread->fault.address = 0;
	if (thread->fault.unseen) {
		scan_fault(slot, thread, thread->fault.unseen, TABLE_PAGES, true);
		thread->fault.unseen = 0;
	}
}

static __always_inline void open_fault(__u32 slot, struct task_struct *task, __u64 address,
				       __u64 code)
{
	struct tracee *thread = thread_of(task);

	if (!thread || (__u64)task->mm != thread->mm)
		return;
	finish_fault(slot, thread);
	if (has_swapped_pages)
		forget_swapped_page(thread->mm, address);
	/* Outside a system call the previous fault has left nothing in the cache. */
	if (slot == SLOT_KERNEL_FAULT)
		report_cache(slot, thread, false);
	thread->fault = (struct fault){.address = address,
				       .serial = faults_so_far(task),
				       .code = code,
				       .replaced = COUNTER_COUNT};
	if (is_write_to_present(&thread->fault)) {
		thread->event = fault_event_of(thread, FAULT_DIRTY);
		try_send(&thread->event.head, sizeof(thread->event), PRIORITY_SNAPSHOT, false);
	}
}

SEC(USER_FAULT_HOOK)
int on_user_fault(__u64 *args)
{
	open_fault(SLOT_FAULT, bpf_get_current_task_btf(), FAULT_ADDRESS(args), FAULT_CODE(args));
	return 0;
}

SEC(KERNEL_FAULT_HOOK)
int on_kernel_fault(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();

	/* The kernel does not handle these. Our own failed reads are among them. */
	if (FAULT_ADDRESS(args) < USER_ADDRESS_END && !task->pagefault_disabled)
		open_fault(SLOT_KERNEL_FAULT, task, FAULT_ADDRESS(args), FAULT_CODE(args));
	return 0;
}

/* An allocation gives the size of an anonymous fault, and tells a copy from a reuse. */
SEC("tp_btf/mm_page_alloc")
int on_allocation(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 order = args[1], flags = args[2];
	struct fault_event event;
	struct tracee *thread;
	struct traced_mm *space;

	/* A page that is to be pinned for long is not movable. */
	if (!(flags & (GFP_MOVABLE | GFP_HIGHMEM)) || !args[0])
		return 0;
	if (order)
		note_large_page(task, as_number((void *)args[0]), order);
	thread = thread_of(task);
	if (!thread)
		return 0;
	if (!is_in_fault(thread, task)) {
		if (!order && !(flags & GFP_ZERO))
			begin_allocation(thread, task, as_number((void *)args[0]));
		return 0;
	}
	if (!(flags & GFP_MOVABLE))
		return 0;
	report_cached_swap_in(SLOT_ALLOCATION, thread);
	thread->fault.order = order;
	thread->fault.allocated = 1;
	if (!may_copy(&thread->fault) || order || (flags & GFP_ZERO))
		return 0;
	space = space_with_id(thread->space);
	/* If the page has gone to swap since the fault began, this makes room to read it back. */
	if (!space || (space->has_swapped && !is_present(thread->mm, thread->fault.address)))
		return 0;
	event = fault_event_of(thread, FAULT_COPY);
	event.head.stack = fault_stack(SLOT_ALLOCATION, thread, space);
	send(space, &event.head, sizeof(event), PRIORITY_NORMAL);
	return 0;
}

/* Keeps the address of a fault that may kill the process. */
__noinline int send_bad_fault(struct tracee *thread, struct traced_mm *space,
			      const struct fault_siginfo *info, __u32 stack)
{
	struct signal_event event;

	if (!thread || !info)
		return 0;
	event.head = thread_head(thread, EVENT_SIGNAL, 0);
	event.head.stack = stack;
	event.signal = info->signal;
	event.code = info->code;
	event.address = info->address;
	event.stack_pointer = user_sp(user_registers(bpf_get_current_task_btf()));
	send(space, &event.head, sizeof(event), PRIORITY_NORMAL);
	return 0;
}

/* For on_oom_kill(). */
static __always_inline void note_kill(struct task_struct *task)
{
	struct scratch *scratch = scratch_of(SLOT_OOM);

	if (scratch)
		scratch->killed = as_number(task);
}

SEC("tp_btf/signal_generate")
int on_signal(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf(), *target = (void *)args[2];
	struct fault_siginfo info;
	int signal = (int)args[0];
	struct tracee *thread;
	struct traced_mm *space;

	if (signal == SIGKILL && as_number((void *)args[1]) == SEND_SIG_PRIV)
		note_kill(target);
	if ((signal != SIGSEGV && signal != SIGBUS) || target->pid != task->pid)
		return 0;
	thread = thread_of(task);
	space = thread ? space_with_id(thread->space) : NULL;
	/* A signal that a process sent has no code above 0. */
	if (space && !bpf_probe_read_kernel(&info, sizeof(info), (void *)args[1]) && info.code > 0)
		send_bad_fault(thread, space, &info,
			       capture_stack(SLOT_SIGNAL, thread, space->code));
	return 0;
}
