/* Reporting each change of a counter together with what its thread was doing. */
#pragma once

#include <linux/mman.h>

#include "compat/swap_ins.h"
#include "runs.h"
#include "scan.h"
#include "stacks.h"

#define UFFDIO_COPY 0xc028aa03
#define UFFDIO_ZEROPAGE 0xc020aa04
#define UFFDIO_CONTINUE 0xc020aa07

static __always_inline __u64 faults_so_far(struct task_struct *task)
{
	return task->min_flt + task->maj_flt;
}

/* No tracepoint ends a fault, but the kernel counts it then. */
static __always_inline bool is_in_fault(struct tracee *thread, struct task_struct *task)
{
	return thread->fault.address && thread->fault.serial == faults_so_far(task);
}

static __always_inline bool is_write_to_present(const struct fault *fault)
{
	return (fault->code & FAULT_CODE_PRESENT) && (fault->code & FAULT_CODE_WRITE);
}

/* A page that returns from swap for a write is copied too, if a fork shares it. */
static __always_inline bool may_copy(const struct fault *fault)
{
	return (fault->code & FAULT_CODE_WRITE) &&
	       ((fault->code & FAULT_CODE_PRESENT) || fault->swaps_in);
}

/* Whether the current task is freeing memory, for an allocation or as kswapd. */
static __always_inline bool is_reclaiming(void)
{
	return bpf_get_current_task_btf()->reclaim_state;
}

static __always_inline __u32 fault_stack(__u32 slot, struct tracee *thread, struct traced_mm *space)
{
	if (thread->fault.stack == EVENT_STACK_NONE)
		thread->fault.stack = capture_stack(slot, thread, space->code);
	return thread->fault.stack;
}

static __always_inline struct fault_event fault_event_of(struct tracee *thread,
							 enum fault_cause cause)
{
	return (struct fault_event){.head = thread_head(thread, EVENT_FAULT, cause),
				    .address = thread->fault.address,
				    .replaced = thread->fault.replaced,
				    .write = (thread->fault.code & FAULT_CODE_WRITE) != 0};
}

static __always_inline void send_count(struct traced_mm *space, struct count_event *event)
{
	event->head.type = EVENT_COUNT;
	event->head.space = space->id;
	event->head.flags = is_reclaiming() ? COUNT_RECLAIMED : 0;
	if (!flush_unsent(space, PRIORITY_RESUME) ||
	    !try_send(&event->head, sizeof(*event), PRIORITY_NORMAL, false))
		add_unsent(space, event->counter, event->pages, LOSS_RING_FULL);
}

__noinline int report_plain(struct traced_mm *space, __u32 counter, __s32 pages, __u32 cause)
{
	struct count_event event = {.head.cause = cause, .pages = pages, .counter = counter};

	if (space && pages)
		send_count(space, &event);
	return 0;
}

__noinline int report_foreign(struct traced_mm *space, __u32 counter, __s32 pages)
{
	struct count_event event = {
		.head.cause = COUNT_FOREIGN, .pages = pages, .counter = counter};

	if (!space)
		return 0;
	bpf_get_current_comm(event.actor, sizeof(event.actor));
	space->needs_audit = 1;
	send_count(space, &event);
	return 0;
}

/* O_DIRECT and userfaultfd add pages without a fault, but their arguments say where. */
static __always_inline void find_hint(const struct syscall *call, struct count_event *event)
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
__noinline int send_own(struct tracee *thread, struct traced_mm *space, __u32 counter, __s32 pages,
			__u32 stack)
{
	struct count_event event = {.pages = pages, .counter = counter};

	if (!thread || !space)
		return 0;
	event.head = thread_head(thread, EVENT_COUNT, stack ? COUNT_OWN : COUNT_CALL);
	event.head.stack = stack;
	if (stack)
		space->needs_audit = 1;
	if (stack && pages > 0)
		find_hint(&thread->call, &event);
	send_count(space, &event);
	return 0;
}

static __always_inline void report_own(__u32 slot, struct tracee *thread, struct traced_mm *space,
				       __u32 counter, __s32 pages)
{
	send_own(thread, space, counter, pages, capture_stack(slot, thread, space->code));
}

/* Some paths count a page before they map it. Then look again at the thread's next event. */
static __always_inline void find_faulted_pages(__u32 slot, struct tracee *thread, __s32 pages)
{
	bool all_mapped = is_present(thread->mm, thread->fault.address) && !thread->fault.amounts;

	thread->fault.amounts = 1;
	if (!scan_fault(slot, thread, thread->fault.address, pages, all_mapped) || !all_mapped)
		thread->fault.unseen = thread->fault.address;
}

static __always_inline void report_fault(__u32 slot, struct tracee *thread, struct traced_mm *space,
					 __u32 counter, __s32 pages)
{
	bool swaps_in = counter == COUNTER_ANON && thread->fault.swaps_in;
	/* A large folio that waited in the swap cache may have moved off its alignment. */
	bool placed = counter == COUNTER_ANON && !(pages & (pages - 1)) && !(swaps_in && pages > 1);
	__u32 stack = fault_stack(slot, thread, space);
	struct fault_event *event = &thread->event;
	bool sent;

	*event = fault_event_of(thread, placed ? FAULT_PLACED : FAULT_SCANNED);
	if (swaps_in)
		event->head.cause = FAULT_SWAP_IN;
	event->head.stack = stack;
	event->pages = pages;
	event->counter = counter;
	thread->fault.replaced = COUNTER_COUNT;
	if (!flush_unsent(space, PRIORITY_RESUME))
		sent = false;
	else if (placed && pages == 1 && !swaps_in && event->replaced == COUNTER_COUNT)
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

static __always_inline void report_swap(struct tracee *thread, struct traced_mm *space, __s32 pages,
					bool in_fault)
{
	if (in_fault && pages < 0)
		note_swap_fall(&thread->fault);
	if (thread->call.reported && pages < 0)
		send_own(thread, space, COUNTER_SWAP, pages, EVENT_STACK_NONE);
	else
		report_plain(space, COUNTER_SWAP, pages, COUNT_OWN);
}

static __always_inline void report_in_fault(__u32 slot, struct tracee *thread,
					    struct traced_mm *space, __u32 counter,
					    struct amount amount)
{
	struct fault *fault = &thread->fault;

	if (counter == COUNTER_ANON && !amount.exact && fault->allocated) {
		report_plain(space, counter, amount.pages - (1 << fault->order), COUNT_SKEW);
		amount.pages = 1 << fault->order;
	}
	if (counter == COUNTER_ANON && amount.pages > 0 && space->has_swapped &&
	    take_swap_fall_early(thread, space, amount.pages))
		report_plain(space, COUNTER_SWAP, -amount.pages, COUNT_OWN);
	if (counter != COUNTER_ANON && amount.pages == -1 && is_write_to_present(fault) &&
	    fault->allocated && fault->replaced == COUNTER_COUNT)
		fault->replaced = counter; /* the copy's own amount follows */
	else if (amount.pages > 0)
		report_fault(slot, thread, space, counter, amount.pages);
	else if (amount.pages < 0)
		report_own(slot, thread, space, counter, amount.pages);
}

/* `thread` is the current one, and belongs to `space`. */
static __always_inline void report_amount(__u32 slot, struct tracee *thread,
					  struct traced_mm *space, __u32 counter,
					  struct amount amount, bool in_fault)
{
	struct syscall *call = &thread->call;

	if (counter == COUNTER_SWAP) {
		report_swap(thread, space, amount.pages, in_fault);
	} else if (in_fault) {
		report_in_fault(slot, thread, space, counter, amount);
	} else if (!amount.pages) {
		return;
	} else if (call->name == CALL_EXECVE && counter == COUNTER_ANON && !amount.reclaimed) {
		call->exec_pages += amount.pages;
	} else if (call->reported && !amount.reclaimed) {
		call->gained |= amount.pages > 0;
		call->gained_large |= amount.pages > 1 && counter == COUNTER_ANON;
		call->lost |= amount.pages < 0;
		send_own(thread, space, counter, amount.pages, EVENT_STACK_NONE);
	} else {
		report_own(slot, thread, space, counter, amount.pages);
	}
}

/* Whether the call frees all pages of its range, and no others. */
static __always_inline bool is_releasing(const struct syscall *call)
{
	if (call->name == CALL_MADVISE)
		return advice_releases(call->args[2]);
	if (call->name == CALL_MMAP)
		return call->args[3] & MAP_FIXED;
	return call->name == CALL_MUNMAP || call->name == CALL_BRK || call->name == CALL_MREMAP ||
	       call->name == CALL_SHMDT || call->name == CALL_REMAP_FILE_PAGES;
}
