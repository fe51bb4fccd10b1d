/*
 * Up to Linux 6.1 a fault counts its pages in a cache of its thread, and fires no tracepoint. So we
 * look at that cache as a fault or a call ends. On later kernels all of this is dead code.
 */
#pragma once

#include "amounts.h"

/* The kernel flushes a thread's cache once it has seen more faults than this. */
#define CACHED_FAULTS 65

static __always_inline __s32 cached_count(struct task_struct *task, __u32 counter)
{
	__s32 counts[COUNTER_COUNT];

	bpf_core_read(counts, sizeof(counts), &task->rss_stat.count);
	return counts[counter % COUNTER_COUNT];
}

/* What the thread has added to its cache since we last looked. */
static __always_inline __s32 take_cached_change(struct tracee *thread, __u32 counter, __s32 now)
{
	__s32 *shadow = &thread->cached[counter % COUNTER_COUNT];
	__s32 change = now - *shadow;

	*shadow = now;
	return change;
}

/*
 * The tracepoint fires either for a direct change or for a flush, just before the cache is zeroed.
 * Mistaking one for the other misplaces an amount until the thread's next event, no longer.
 */
static __always_inline struct amount cached_amount(struct traced_mm *space, struct tracee *thread,
						   __u64 mm, __u32 counter, bool releasing)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__s32 change = take_shared_change(space, mm, counter);
	__s32 cached = thread ? cached_count(task, counter) : 0;
	struct amount amount = {.pages = change};

	if (!thread || !cached)
		return amount;
	if (change == cached || task->rss_stat.events > CACHED_FAULTS ||
	    (releasing && change % TABLE_PAGES != 0)) {
		amount.pages = take_cached_change(thread, counter, cached);
		amount.skew = change - cached;
		amount.exact = true;
		thread->cached[counter % COUNTER_COUNT] = 0;
	}
	return amount;
}

/* The change for which rss_stat fired, on any kernel. `thread` is NULL for one of another space. */
static __always_inline struct amount take_amount(struct traced_mm *space, struct tracee *thread,
						 __u64 mm, __u32 counter, bool reclaims)
{
	struct amount amount;

	if (!threads_cache_counts())
		return percpu_amount(space, mm, counter);
	amount = cached_amount(space, reclaims ? NULL : thread, mm, counter,
			       thread && is_releasing(&thread->call));
	report_plain(space, counter, amount.skew, COUNT_SKEW);
	return amount;
}

static __always_inline void report_first_cache(struct tracee *thread, struct traced_mm *space,
					       struct task_struct *task, __u32 cause)
{
	for (__u32 counter = 0; threads_cache_counts() && counter < COUNTER_COUNT; counter++) {
		thread->cached[counter] = cached_count(task, counter);
		report_plain(space, counter, thread->cached[counter], cause);
	}
}

__noinline int report_cached(__u32 slot, struct tracee *thread, __u32 counter, bool in_fault)
{
	struct amount amount = {.exact = true};
	struct traced_mm *space;

	if (!thread || !threads_cache_counts())
		return 0;
	amount.pages = take_cached_change(thread, counter,
					  cached_count(bpf_get_current_task_btf(), counter));
	space = amount.pages ? space_with_id(thread->space) : NULL;
	if (space)
		report_amount(slot, thread, space, counter, amount, in_fault);
	return 0;
}

/* Reports what the current thread has cached since we last looked. */
static __always_inline void report_cache(__u32 slot, struct tracee *thread, bool in_fault)
{
	if (!threads_cache_counts() || (__u64)bpf_get_current_task_btf()->mm != thread->mm)
		return;
	/* Anonymous pages last, so that a copy knows what it replaced. */
	report_cached(slot, thread, COUNTER_FILE, in_fault);
	report_cached(slot, thread, COUNTER_SHMEM, in_fault);
	report_cached(slot, thread, COUNTER_SWAP, in_fault);
	report_cached(slot, thread, COUNTER_ANON, in_fault);
}

/* For the middle of a fault, which may go on to copy the page that it has brought back. */
static __always_inline void report_cached_swap_in(__u32 slot, struct tracee *thread)
{
	if (threads_cache_counts() &&
	    cached_count(bpf_get_current_task_btf(), COUNTER_SWAP) < thread->cached[COUNTER_SWAP])
		report_cache(slot, thread, true);
}

/*
 * A CPU that has been offline has lost on_fault_done(). Its faults'
 * stacks are gone by now, so they count as lost until the collector has attached that again.
 */
__noinline int lose_unended_fault(struct tracee *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_mm *space = thread ? space_with_id(thread->space) : NULL;

	for (__u32 counter = 0;
	     threads_cache_counts() && thread && space && counter < COUNTER_COUNT; counter++) {
		__s32 pages = take_cached_change(thread, counter, cached_count(task, counter));

		if (pages)
			add_unsent(space, counter, pages, LOSS_FAULT_END);
	}
	return 0;
}

static __always_inline void check_fault_ended(struct tracee *thread)
{
	if (threads_cache_counts() && thread->fault.address && !thread->fault.ended &&
	    (thread->fault.code & FAULT_CODE_USER))
		lose_unended_fault(thread);
}

/* It runs as a fault ends, still under the mmap lock. */
SEC("perf_event")
int on_fault_done(void *context)
{
	struct tracee *thread = thread_of(bpf_get_current_task_btf());

	if (!thread)
		return 0;
	report_cache(SLOT_FAULT_DONE, thread, thread->fault.address != 0);
	thread->fault.ended = 1;
	return 0;
}

/* A thread may sleep for long after adding pages without a fault. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct tracee *thread = threads_cache_counts() ? thread_of(task) : NULL;

	if (thread)
		report_cache(SLOT_SWITCH, thread, is_in_fault(thread, task));
	return 0;
}
