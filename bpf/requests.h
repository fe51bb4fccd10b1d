/* The programs that the collector runs itself: calibration, the process list and the audit. */
#pragma once

#include "processes.h"

#define GIB_SHIFT 30
#define MAX_PHYSICAL_GIB ((ENTRY_FRAME >> GIB_SHIFT) + 1)
#define AUDIT_STEPS 256

/* The struct page of `known_page`. */
static __always_inline __u64 page_of_ring(void)
{
	struct bpf_ringbuf_map *map = (void *)as_number(&ring);
	__u64 index = bpf_core_field_offset(struct bpf_ringbuf, consumer_pos) >> PAGE_SHIFT;

	return read_word((__u64)BPF_CORE_READ(map, rb, pages) + index * sizeof(__u64));
}

/*
 * The direct map starts at a whole GiB. So our top page table, which lies in it, can be only one
 * frame of each GiB, and that frame's struct page says so. No memory is read on a guess: in a
 * confidential guest, reading a page that the kernel has not accepted yet is fatal.
 */
TURN(find_direct_map, gib, void *, unused)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	__u64 table = as_number(mm->pgd);
	__u64 frame = ((__u64)gib << GIB_SHIFT) + table % (1ULL << GIB_SHIFT);

	if (user_of_top_table(page_of(frame)) != as_number(mm))
		return false;
	machine.direct_map = table - frame;
	machine.table_levels = table_levels_for(table);
	return true;
}

__noinline int leads_to_known_page(__u64 mm)
{
	return kernel_address(mm, known_page.address) == machine.direct_map + known_page.frame;
}

/* The map's own per-CPU pointer and a CPU's element differ by that CPU's offset. */
TURN(find_percpu_offset, cpu, void *, unused)
{
	__u32 slot = SLOT_COUNT;
	struct scratch *scratch = bpf_map_lookup_percpu_elem(&scratches, &slot, cpu);
	__u64 pointers = as_number(&scratches) + bpf_core_field_offset(struct bpf_array, pptrs);

	if (scratch)
		scratch->percpu_offset =
			as_number(scratch) - read_word(pointers + SLOT_COUNT * sizeof(__u64));
	return false;
}

/* Learns what we need of the kernel's variables, which hardened kernels do not name for us. */
SEC("raw_tp")
int calibrate(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid;

	machine.recorder_tgid = task->tgid;
	machine.recorder_program = program_of(task);
	machine.registers_offset = as_number((void *)bpf_task_pt_regs(task)) - (__u64)task->stack;
	machine.threads_cache_counts = threads_cache_counts();
	machine.pid_level = BPF_CORE_READ(pid, level);
	upid = pid_at_level(pid, machine.pid_level);
	machine.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	machine.root_mount = mount_of(BPF_CORE_READ(task, fs, root.mnt));
	machine.root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry);
	repeat(settings.cpu_count, find_percpu_offset, NULL);
	machine.page_array =
		page_of_ring() - (known_page.frame >> PAGE_SHIFT) * bpf_core_type_size(struct page);
	repeat(MAX_PHYSICAL_GIB, find_direct_map, NULL);
	return machine.direct_map && leads_to_known_page(as_number(task->mm));
}

__u64 kernel_time;

/* The clock of events. In a time namespace, the recorder's own differs from it. */
SEC("raw_tp")
int read_clock(void *context)
{
	kernel_time = bpf_ktime_get_ns();
	return 0;
}

/* Adopts the targets that are not traced yet, lets go of former ones, and lists the rest. */
SEC("iter/task")
int list_processes(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct thread *thread;
	__u32 pid;

	if (!task || !task->mm || (task->flags & PF_EXITING))
		return 0;
	thread = bpf_task_storage_get(&threads, task, NULL, 0);
	if (thread && settings.filter == FILTER_CGROUP && !is_target(as_number(task))) {
		forget_space(as_number(task->mm));
		bpf_task_storage_delete(&threads, task);
		return 0;
	}
	if (!thread && settings.filter != FILTER_COMMAND && is_target(as_number(task)))
		thread = create_thread(task);
	if (!thread)
		return 0;
	/* A task in the middle of an exec is left to that hook. */
	if (!thread->space && task->mm->arg_end)
		adopt(SLOT_LIST, thread, as_number(task), user_registers(task)->sp);
	pid = visible_pid(task);
	bpf_seq_write(context->meta->seq, &pid, sizeof(pid));
	return 0;
}

/* Serves `audit_request`, and returns an enum audit_outcome. */
SEC("raw_tp")
int audit(void *context)
{
	struct audit_request *request = &audit_request;
	struct space *space = space_with_id(request->space);
	struct scan *scan;

	if (!space || is_torn_down(request->mm))
		return AUDIT_GONE;
	if (request->start == request->end)
		return recount(space, request->mm);
	/* Or the pages of a loss would seem to have come with no event. */
	if (!flush_unsent(space, PRIORITY_SCAN))
		return AUDIT_NO_ROOM;
	scan = begin_scan(SLOT_AUDIT, (struct event){.cause = SCAN_AUDIT, .space = space->id},
			  request->mm, request->options);
	if (!scan)
		return AUDIT_GONE;
	run_scan(SLOT_AUDIT, request->start, request->end, AUDIT_STEPS);
	request->start = scan->address;
	return AUDIT_DONE;
}
