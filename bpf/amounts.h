/* Reporting each change of a counter together with what its thread was doing. */
#pragma once

#include <linux/mman.h>

#include "runs.h"
#include "scan.h"
#include "spaces.h"
#include "stacks.h"

#define UFFDIO_COPY 0xc028aa03
#define UFFDIO_ZEROPAGE 0xc020aa04
#define UFFDIO_CONTINUE 0xc020aa07

static __always_inline __u64 faults_so_far(struct task_struct *task)
{
	return task->min_flt + task->maj_flt;
}

/* No tracepoint ends a fault, but the kernel counts it then. */
static __always_inline bool is_in_fault(struct thread *thread, struct task_struct *task)
{
	return thread->fault.address && thread->fault.serial == faults_so_far(task);
}

static __always_inline bool is_write_to_present(const struct fault *fault)
{
	return (fault->code & FAULT_CODE_PRESENT) && (fault->code & FAULT_CODE_WRITE);
}

static __always_inline __u32 fault_stack(__u32 slot, struct thread *thread, struct space *space)
{
	if (thread->fault.stack == EVENT_STACK_NONE)
		thread->fault.stack = capture_stack(slot, thread, space->code);
	return thread->fault.stack;
}

static __always_inline struct fault_event fault_event_of(struct thread *thread,
							 enum fault_cause cause)
{
	return (struct fault_event){.head = thread_head(thread, EVENT_FAULT, cause),
				    .address = thread->fault.address,
				    .replaced = thread->fault.replaced,
				    .write = (thread->fault.code & FAULT_CODE_WRITE) != 0};
}

static __always_inline void send_count(struct space *space, struct count_event *event)
{
	event->head.type = EVENT_COUNT;
	event->head.space = space->id;
	if (!flush_unsent(space, PRIORITY_RESUME) ||
	    !try_send(&event->head, sizeof(*event), PRIORITY_NORMAL, false))
		add_unsent(space, event->counter, event->pages, LOSS_RING_FULL);
}

__noinline int report_plain(struct space *space, __u32 counter, __s32 pages, __u32 cause)
{
	struct count_event event = {.head.cause = cause, .pages = pages, .counter = counter};

	if (space && pages)
		send_count(space, &event);
	return 0;
}

__noinline int report_foreign(struct space *space, __u32 counter, __s32 pages)
{
	struct count_event event = {
		.head.cause = COUNT_FOREIGN, .pages = pages, .counter = counter};

	if (!space)
		return 0;
	bpf_get_current_comm(event.actor, sizeof(event.actor));
	space->doubtful = 1;
	send_count(space, &event);
	return 0;
}

/* O_DIRECT and userfaultfd add pages without a fault, but their arguments say where. */
static __always_inline void find_hint(const struct call *call, struct count_event *event)
{
	__u32 request = call->args[1];
	__u64 words[3] = {};

	if (call->name == CALL_READ) {
		event->hint.start = call->args[1];
		event->hint.end = call->args[1] + call->args[2];
	} else if (call->name == CALL_IOCTL &&
		   (request == UFFDIO_COPY || request == UFFDIO_ZEROPAGE ||
		    request == UFFDIO_CONTINUE)) {
		bpf_probe_read_user(words, sizeof(words), (void *)call->args[2]);
		event->hint.start = words[0];
		event->hint.end = words[0] + (request == UFFDIO_COPY ? words[2] : words[1]);
	}
}

/* An amount of the thread's own. It has a `stack` unless it belongs to a reported call. */
__noinline int send_own(struct thread *thread, struct space *space, __u32 counter, __s32 pages,
			__u32 stack)
{
	struct count_event event = {.pages = pages, .counter = counter};

	if (!thread || !space)
		return 0;
	event.head = thread_head(thread, EVENT_COUNT, stack ? COUNT_OWN : COUNT_CALL);
	event.head.stack = stack;
	if (stack)
		space->doubtful = 1;
	if (stack && pages > 0)
		find_hint(&thread->call, &event);
	send_count(space, &event);
	return 0;
}

static __always_inline void report_own(__u32 slot, struct thread *thread, struct space *space,
				       __u32 counter, __s32 pages)
{
	send_own(thread, space, counter, pages, capture_stack(slot, thread, space->code));
}

/* Some paths count a page before they map it. Then look again at the thread's next event. */
static __always_inline void find_faulted_pages(__u32 slot, struct thread *thread, __s32 pages)
{
	bool all_mapped = is_present(thread->mm, thread->fault.address) && !thread->fault.amounts;

	thread->fault.amounts = 1;
	if (!scan_fault(slot, thread, thread->fault.address, pages, all_mapped) || !all_mapped)
		thread->fault.unseen = thread->fault.address;
}

static __always_inline void report_fault(__u32 slot, struct thread *thread, struct space *space,
					 __u32 counter, __s32 pages)
{
	bool placed = counter == COUNTER_ANON && !(pages & (pages - 1));
	__u32 stack = fault_stack(slot, thread, space);
	struct fault_event *event = &thread->event;
	bool sent;

	*event = fault_event_of(thread, placed ? FAULT_PLACED : FAULT_SCANNED);
	event->head.stack = stack;
	event->pages = pages;
	event->counter = counter;
	thread->fault.replaced = COUNTER_COUNT;
	if (!flush_unsent(space, PRIORITY_RESUME))
		sent = false;
	else if (placed && pages == 1 && event->replaced == COUNTER_COUNT)
		sent = try_send_page(&thread->run, event);
	else
		sent = try_send(&event->head, sizeof(*event), PRIORITY_NORMAL, false);
	if (!sent) {
		if (event->replaced != COUNTER_COUNT)
			add_unsent(space, event->replaced, -1, LOSS_RING_FULL);
		add_unsent(space, counter, pages, LOSS_RING_FULL);
	} else if (!placed) {
		find_faulted_pages(slot, thread, pages);
	}
}

static __always_inline void report_in_fault(__u32 slot, struct thread *thread, struct space *space,
					    __u32 counter, struct amount amount)
{
	struct fault *fault = &thread->fault;

	if (counter == COUNTER_ANON && !amount.exact && fault->allocated) {
		report_plain(space, counter, amount.pages - (1 << fault->order), COUNT_SKEW);
		amount.pages = 1 << fault->order;
	}
	if (counter != COUNTER_ANON && amount.pages == -1 && is_write_to_present(fault) &&
	    fault->allocated && fault->replaced == COUNTER_COUNT)
		fault->replaced = counter; /* the copy's own amount follows */
	else if (amount.pages > 0)
		report_fault(slot, thread, space, counter, amount.pages);
	else if (amount.pages < 0)
		report_own(slot, thread, space, counter, amount.pages);
}

/* `thread` is the current one, and belongs to `space`. */
static __always_inline void report_amount(__u32 slot, struct thread *thread, struct space *space,
					  __u32 counter, struct amount amount, bool in_fault)
{
	struct call *call = &thread->call;

	if (counter == COUNTER_SWAP) {
		report_plain(space, counter, amount.pages, COUNT_OWN);
	} else if (in_fault) {
		report_in_fault(slot, thread, space, counter, amount);
	} else if (!amount.pages) {
		return;
	} else if (call->name == CALL_EXECVE && counter == COUNTER_ANON) {
		call->exec_pages += amount.pages;
	} else if (call->reported) {
		call->gained |= amount.pages > 0;
		call->lost |= amount.pages < 0;
		send_own(thread, space, counter, amount.pages, EVENT_STACK_NONE);
	} else {
		report_own(slot, thread, space, counter, amount.pages);
	}
}

__noinline int settle_counter(__u32 slot, struct thread *thread, __u32 counter, bool in_fault)
{
	struct amount amount = {.exact = true};
	struct space *space;

	if (!thread || !threads_cache_counts())
		return 0;
	amount.pages = take_cached_change(thread, counter,
					  cached_count(bpf_get_current_task_btf(), counter));
	space = amount.pages ? space_with_id(thread->space) : NULL;
	if (space)
		report_amount(slot, thread, space, counter, amount, in_fault);
	return 0;
}

/* Where threads cache counts, reports what the current one has cached since we last looked. */
static __always_inline void settle_cache(__u32 slot, struct thread *thread, bool in_fault)
{
	if (!threads_cache_counts() || (__u64)bpf_get_current_task_btf()->mm != thread->mm)
		return;
	/* Anonymous pages last, so that a copy knows what it replaced. */
	settle_counter(slot, thread, COUNTER_FILE, in_fault);
	settle_counter(slot, thread, COUNTER_SHMEM, in_fault);
	settle_counter(slot, thread, COUNTER_SWAP, in_fault);
	settle_counter(slot, thread, COUNTER_ANON, in_fault);
}

/* Whether the call frees all pages of its range, and no others. */
static __always_inline bool is_releasing(const struct call *call)
{
	if (call->name == CALL_MADVISE)
		return advice_releases(call->args[2]);
	if (call->name == CALL_MMAP)
		return call->args[3] & MAP_FIXED;
	return call->name == CALL_MUNMAP || call->name == CALL_BRK || call->name == CALL_MREMAP ||
	       call->name == CALL_SHMDT || call->name == CALL_REMAP_FILE_PAGES;
}

SEC("tp_btf/rss_stat")
int on_count(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *counted = (void *)args[0];
	__u32 counter = (__u32)args[1] % COUNTER_COUNT;
	__u64 mm = as_number(counted);
	struct thread *thread = thread_of(task);
	struct space *space = thread && thread->mm == mm ? space_with_id(thread->space) : NULL;
	/* What a fault reclaims to make room is none of the fault's own doing, and never cached. */
	bool reclaims = task->reclaim_state;
	struct amount amount;

	if (!space) {
		thread = NULL;
		space = space_of(mm);
	}
	if (!space)
		return 0;
	if (!counted->mm_users.counter) { /* the teardown is no event */
		end_space(space, mm);
		return 0;
	}
	if (threads_cache_counts()) {
		amount = cached_amount(space, reclaims ? NULL : thread, mm, counter,
				       thread && is_releasing(&thread->call));
		report_plain(space, counter, amount.skew, COUNT_SKEW);
	} else {
		amount = percpu_amount(space, mm, counter);
	}
	if (thread)
		report_amount(SLOT_COUNT, thread, space, counter, amount,
			      !reclaims && is_in_fault(thread, task));
	else if (counter == COUNTER_SWAP)
		report_plain(space, counter, amount.pages, COUNT_FOREIGN);
	else if (amount.pages)
		report_foreign(space, counter, amount.pages);
	return 0;
}

SEC("tp_btf/exit_mmap")
int on_teardown(__u64 *args)
{
	__u64 mm = as_number((void *)args[0]);
	struct space *space = space_of(mm);

	if (space)
		end_space(space, mm);
	return 0;
}

/* Only where threads cache counts: one may sleep for long after adding pages without a fault. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = threads_cache_counts() ? thread_of(task) : NULL;

	if (thread)
		settle_cache(SLOT_SWITCH, thread, is_in_fault(thread, task));
	return 0;
}
