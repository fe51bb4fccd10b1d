/* The programs that the collector runs itself: calibration, the process list, audits, titles. */
#pragma once

#include "processes.h"
#include "shared_pages.h"

#define AUDIT_STEPS 256

/* The struct page of `known_page`. */
static __always_inline __u64 page_of_ring(void)
{
	struct bpf_ringbuf_map *map = (void *)as_number(&ring);
	__u64 index = bpf_core_field_offset(struct bpf_ringbuf, consumer_pos) >> PAGE_SHIFT;

	return read_word((__u64)BPF_CORE_READ(map, rb, pages) + index * sizeof(__u64));
}

/*
 * Our top page table lies in the direct map, and its frame's struct page says so. No memory is read
 * on a guess: in a confidential guest, reading a page that the kernel has not accepted yet is
 * fatal.
 */
LOOP_BODY(find_direct_map, index, void *, unused)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	__u64 table = as_number(mm->pgd);
	__u64 frame = top_table_candidate(table, index);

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
	machine.pid_level = BPF_CORE_READ(pid, level);
	upid = pid_at_level(pid, machine.pid_level);
	machine.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	machine.root_mount = mount_of(BPF_CORE_READ(task, fs, root.mnt));
	machine.root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry);
	calibrate_counters();
	machine.page_array =
		page_of_ring() - (known_page.frame >> PAGE_SHIFT) * bpf_core_type_size(struct page);
	repeat(TOP_TABLE_CANDIDATES, find_direct_map, NULL);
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
	struct tracee *thread;
	bool is_known;
	__u32 pid;

	if (!task || !task->mm || (task->flags & PF_EXITING))
		return 0;
	thread = bpf_task_storage_get(&threads, task, NULL, 0);
	if (thread && settings.filter == FILTER_CGROUP && !is_target(as_number(task))) {
		forget_mm(as_number(task->mm));
		bpf_task_storage_delete(&threads, task);
		return 0;
	}
	is_known = thread;
	if (!thread && settings.filter != FILTER_COMMAND && is_target(as_number(task)))
		thread = create_thread(task);
	if (!thread)
		return 0;
	/* A task in the middle of an exec is left to that hook, which may be opening its space. */
	if (is_known && !thread->space && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		ask_for_process_list(); /* in case the exec fails */
	else if (!thread->space && task->mm->arg_end)
		adopt(SLOT_LIST, thread, as_number(task), user_sp(user_registers(task)));
	pid = visible_pid(task);
	bpf_seq_write(context->meta->seq, &pid, sizeof(pid));
	return 0;
}

/* Serves `audit_request`, and returns an enum audit_outcome. */
SEC("raw_tp")
int audit(void *context)
{
	struct audit_request *request = &audit_request;
	struct traced_mm *space = space_with_id(request->space);
	struct scanner *scan;

	if (!space || is_torn_down(request->mm))
		return AUDIT_GONE;
	if (request->start == request->end)
		return recount_mm(space, request->mm);
	if (request->options == SCAN_NAMES)
		return send_names(request->space, request->mm, request->start);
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

struct title_request title_request;
char title[2 * COMMAND_BYTES]; /* twice as long for the verifier */

/*
 * Serves `title_request`, and returns how many bytes it copied. /proc/PID/cmdline would wait for
 * the mmap lock, and bring a page back from swap.
 */
SEC("raw_tp")
int read_title(void *context)
{
	struct mm_struct *mm = (void *)title_request.mm;
	__u64 start = BPF_CORE_READ(mm, arg_start), end = BPF_CORE_READ(mm, arg_end), size, first;

	if (!space_with_id(title_request.space) || is_torn_down(title_request.mm))
		return 0;
	/* A long title runs on over the environment. */
	if (BPF_CORE_READ(mm, env_start) == end)
		end = BPF_CORE_READ(mm, env_end);
	size = MIN(end - start, COMMAND_BYTES - 1);
	first = MIN(size, PAGE_SIZE - start % PAGE_SIZE);
	barrier_var(first);
	first %= COMMAND_BYTES;
	if (bpf_probe_read_kernel(title, first, (void *)kernel_address(title_request.mm, start)))
		return 0;
	end = size - first;
	barrier_var(end);
	if (bpf_probe_read_kernel(title + first, end % COMMAND_BYTES,
				  (void *)kernel_address(title_request.mm, start + first)))
		return 0;
	return (int)size;
}
