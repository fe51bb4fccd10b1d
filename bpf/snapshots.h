/* Copies of the current thread's registers and stack, for the collector to unwind. */
#pragma once

#include "regions.h"

/* Above the initial stack pointer lie only the arguments, but an unwinder may peek at a few. */
#define STACK_TOP_MARGIN 64
#define SNAPSHOT_MAX_STEPS (MAX_STACK_SIZE / PAGE_SIZE + 4)
/* With more of the ring in use, the collector is behind. */
#define BEHIND_SHARE 32

/*
 * Chooses what to copy: from the stack pointer up to the top. If that is too much, or if this is a
 * signal stack, a second piece takes the top of the thread's own stack, where its outer frames are.
 */
__noinline int plan_snapshot(__u32 slot)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scratch *scratch = scratch_of(slot);
	__u64 budget = settings.stack_size, top = task->mm->start_stack + STACK_TOP_MARGIN;
	__u64 sp, start, end, tail = 0;

	if (!scratch)
		return 0;
	sp = scratch->snapshot.registers[REGISTER_SP];
	start = sp - RED_ZONE;
	end = start + budget;
	if (find_region(slot, as_number(task->mm), sp) && scratch->found.vma)
		end = scratch->found.end;
	if (task->pid != task->tgid ||
	    (top > end && thread_pointer(task) > sp && thread_pointer(task) <= end))
		top = thread_pointer(task);
	if (sp - task->sas_ss_sp < task->sas_ss_size) {
		end = MIN(task->sas_ss_sp + task->sas_ss_size, start + budget / 2);
		if (find_region(slot, as_number(task->mm), top - 1) && scratch->found.vma)
			tail = MIN(budget - (end - start), top - scratch->found.start);
	} else if (sp < top && top <= end) {
		tail = top - start > budget ? budget / 4 : 0;
		end = MIN(top, start + budget - tail);
	} else {
		end = MIN(goroutine_top(scratch->snapshot.registers, end), start + budget);
	}
	scratch->snapshot.address[0] = start;
	scratch->snapshot.size[0] = end - start;
	scratch->snapshot.address[1] = top - tail;
	scratch->snapshot.size[1] = tail;
	return 0;
}

/* Reads the snapshot's next bytes, up to a page boundary, since one absent page fails a read. */
__noinline __u32 read_stack_page(struct scratch *scratch, __u32 done, __u32 wanted)
{
	struct snapshot_event *snapshot;
	__u64 address, size;

	if (!scratch || done >= wanted)
		return 0;
	snapshot = &scratch->snapshot;
	if (done < snapshot->size[0]) {
		address = snapshot->address[0] + done;
		size = snapshot->size[0] - done;
	} else {
		address = snapshot->address[1] + done - snapshot->size[0];
		size = snapshot->size[0] + snapshot->size[1] - done;
	}
	size = MIN(size, wanted - done);
	size = MIN(size, PAGE_SIZE - address % PAGE_SIZE);
	barrier_var(size);
	if (size > PAGE_SIZE)
		return 0;
	bpf_probe_read_user(scratch->bytes, size, (void *)address);
	return size;
}

/* A bound that the verifier can see, and that is low unless the stack's size is high. */
static __always_inline bool has_step(__u32 step)
{
	return step < SNAPSHOT_MAX_STEPS && step < settings.stack_size / PAGE_SIZE + 5;
}

__noinline int hash_stack_page(struct scratch *scratch, __u32 size)
{
	__u64 hash;

	if (!scratch)
		return 0;
	hash = scratch->hash;
	for (__u64 i = 0; i < PAGE_SIZE / sizeof(__u64) && i * sizeof(__u64) < size; i++)
		hash = memo_mix(hash, ((const __u64 *)scratch->bytes)[i]);
	scratch->hash = hash;
	return 0;
}

/*
 * A loop in a new place sends a snapshot with each fault, until the collector has unwound the
 * first. Whole, they would fill the ring in a few milliseconds; but only their inner frames differ.
 */
__noinline int find_repeat(struct scratch *scratch)
{
	struct snapshot_event *snapshot;
	__u32 done = SNAPSHOT_INNER_BYTES;

	if (!scratch || scratch->snapshot.size[0] <= SNAPSHOT_INNER_BYTES)
		return 0;
	snapshot = &scratch->snapshot;
	scratch->hash =
		memo_mix(snapshot->size[0] + snapshot->size[1], (__u64)snapshot->head.tid << 32);
	for (__u32 step = 0; has_step(step); step++) {
		__u32 piece = read_stack_page(scratch, done, snapshot->size[0] + snapshot->size[1]);

		if (!piece)
			break;
		hash_stack_page(scratch, piece);
		done += piece;
	}
	snapshot->head.flags |=
		scratch->hash == scratch->kept_hash ? SNAPSHOT_REPEAT : SNAPSHOT_KEPT;
	return 0;
}

__noinline int send_snapshot(struct scratch *scratch)
{
	struct bpf_dynptr record;
	__u64 used;
	__u32 size, done = 0;

	if (!scratch)
		return false;
	size = scratch->snapshot.head.flags & SNAPSHOT_REPEAT
		       ? SNAPSHOT_INNER_BYTES
		       : scratch->snapshot.size[0] + scratch->snapshot.size[1];
	used = ring_used() + sizeof(scratch->snapshot) + size;
	if (!ring_admits(used, scratch->snapshot.head.flags & SNAPSHOT_OF_SAMPLE
				       ? PRIORITY_SAMPLE_SNAPSHOT
				       : PRIORITY_SNAPSHOT))
		return false;
	if (bpf_ringbuf_reserve_dynptr(&ring, sizeof(scratch->snapshot) + size, 0, &record)) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return false;
	}
	bpf_dynptr_write(&record, 0, &scratch->snapshot, sizeof(scratch->snapshot), 0);
	for (__u32 step = 0; has_step(step); step++) {
		__u64 piece = read_stack_page(scratch, done, size);

		barrier_var(piece);
		if (!piece || piece > PAGE_SIZE)
			break;
		bpf_dynptr_write(&record, sizeof(scratch->snapshot) + done, scratch->bytes, piece,
				 0);
		done += piece;
	}
	bpf_ringbuf_submit_dynptr(&record, wake_flag(used, false));
	if (scratch->snapshot.head.flags & SNAPSHOT_KEPT)
		scratch->kept_hash = scratch->hash;
	return true;
}

static __always_inline bool take_snapshot(__u32 slot, struct scratch *scratch,
					  const struct tracee *thread, __u64 code)
{
	struct pt_regs *regs = user_registers(bpf_get_current_task_btf());

	scratch->snapshot.head = thread_head(thread, EVENT_SNAPSHOT, 0);
	scratch->snapshot.head.flags = is_in_syscall(regs) ? SNAPSHOT_IN_SYSCALL : 0;
	if (slot >= SLOT_SAMPLE)
		scratch->snapshot.head.flags |= SNAPSHOT_OF_SAMPLE;
	scratch->snapshot.code = code;
	scratch->snapshot.sender = bpf_get_smp_processor_id() * SLOTS + slot;
	read_registers(regs, scratch->snapshot.registers);
	plan_snapshot(slot);
	if (ring_used() > settings.ring_size / BEHIND_SHARE)
		find_repeat(scratch);
	return send_snapshot(scratch);
}
