/* The programs that the collector runs itself: calibration, the census and the audit. */
#pragma once

#include "processes.h"

#define GIB_SHIFT 30
/* Calibration reads nothing past this, so that a wrong guess cannot reach device memory. */
#define MAX_PHYSICAL_GIB 8192
#define AUDIT_STEPS 256

/* A word whose address and value we know, in the first page of the ring's own structure. */
static __always_inline __u64 known_word(void)
{
	struct bpf_ringbuf_map *map = (void *)as_number(&ring);

	return (__u64)BPF_CORE_READ(map, rb) + bpf_core_field_offset(struct bpf_ringbuf, pages);
}

/* Whether, with this guess at the direct map, the page tables lead to the known word. */
__noinline int try_layout(__u64 direct_map, __u32 levels)
{
	__u64 table = as_number(bpf_get_current_task_btf()->mm->pgd);
	__u64 address = known_word(), pages = read_word(address), frame = 0;
	__u32 shift = PAGE_SHIFT + TABLE_SHIFT * (levels - 1);

	for (__u32 level = 0; level < MAX_TABLE_LEVELS && level < levels; level++) {
		__u64 entry = read_word(table + (address >> shift) % TABLE_PAGES * sizeof(entry));

		frame = entry & ENTRY_FRAME;
		if (!(entry & ENTRY_PRESENT) || frame >> GIB_SHIFT >= MAX_PHYSICAL_GIB)
			return false;
		table = direct_map + frame;
		shift -= TABLE_SHIFT;
	}
	if (read_word(table + address % PAGE_SIZE) != pages)
		return false;
	machine.direct_map = direct_map;
	machine.table_levels = levels;
	machine.page_array =
		read_word(pages) - (frame >> PAGE_SHIFT) * bpf_core_type_size(struct page);
	return true;
}

/* The direct map starts at a whole GiB, somewhere below the page table that lies in it. */
TURN(try_next_layout, index, void *, unused)
{
	__u64 top_table = as_number(bpf_get_current_task_btf()->mm->pgd);
	__u64 guess = ((top_table >> GIB_SHIFT) - index) << GIB_SHIFT;

	return try_layout(guess, MIN_TABLE_LEVELS) || try_layout(guess, MAX_TABLE_LEVELS);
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
	repeat(MAX_PHYSICAL_GIB, try_next_layout, NULL);
	return machine.direct_map != 0;
}

/* Adopts the targets that are not traced yet, lets go of former ones, and lists the rest. */
SEC("iter/task")
int census(struct bpf_iter__task *context)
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
		adopt(SLOT_CENSUS, thread, as_number(task), user_registers(task)->sp);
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
	scan = begin_scan(SLOT_AUDIT, (struct event){.cause = SCAN_AUDIT, .space = space->id},
			  request->mm, request->options);
	if (!scan)
		return AUDIT_GONE;
	run_scan(SLOT_AUDIT, request->start, request->end, AUDIT_STEPS);
	request->start = scan->address;
	return AUDIT_DONE;
}
