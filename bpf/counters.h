/*
 * Amounts. The rss_stat tracepoint says only that a counter moved, so we keep a shadow of each of
 * its parts. The changes that we report always add up to the shadows' sum.
 */
#pragma once

#include "unsent.h"

#define SWAP_TRIES 8
/* The kernel flushes a thread's cache once it has seen more faults than this. */
#define CACHED_FAULTS 65

struct amount {
	__s32 pages;
	__s32 skew; /* belongs to another thread, which raced for the shared part */
	bool exact; /* no other thread can have a share in `pages` */
};

/* Threads race for this shadow, so whoever swaps it in first takes the whole change. */
__noinline int take_shared_change(struct space *space, __u64 mm, __u32 counter)
{
	__u64 address = shared_count_address(mm, counter);

	if (!space)
		return 0;
	for (int i = 0; i < SWAP_TRIES; i++) {
		__s64 *shadow = &space->shared[counter % COUNTER_COUNT];
		__s64 seen = *(volatile __s64 *)shadow;
		__s64 now = (__s64)read_word(address);

		if (now == seen || __sync_val_compare_and_swap(shadow, seen, now) == seen)
			return (int)(now - seen);
	}
	return 0;
}

static __always_inline __s32 local_count(const struct space *space, __u32 counter,
					 __u64 percpu_offset)
{
	__u64 address = space->local_counts[counter % COUNTER_COUNT] + percpu_offset;
	__s32 count;

	read_kernel(&count, sizeof(count), (void *)address);
	return count;
}

static __always_inline __s32 take_local_change(struct cpu_counts *shadows, __u32 counter, __s32 now)
{
	return now - __sync_lock_test_and_set(&shadows->local[counter % COUNTER_COUNT], now);
}

static __always_inline struct amount percpu_amount(struct space *space, __u64 mm, __u32 counter)
{
	struct cpu_counts *shadows = cpu_counts_of(space, bpf_get_smp_processor_id());
	struct scratch *scratch = scratch_of(SLOT_COUNT);
	struct amount amount = {};
	__s32 local;

	if (!shadows || !scratch)
		return amount;
	local = local_count(space, counter, scratch->percpu_offset);
	amount.pages = take_local_change(shadows, counter, local);
	amount.exact = local != 0;
	if (!amount.exact)
		amount.pages += take_shared_change(space, mm, counter);
	return amount;
}

/* What the thread has added to its cache since we last looked. */
static __always_inline __s32 take_cached_change(struct thread *thread, __u32 counter, __s32 now)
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
static __always_inline struct amount cached_amount(struct space *space, struct thread *thread,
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

struct recount_loop {
	struct recount_event *recount;
	struct space *space;
};

TURN(recount_cpu, cpu, struct recount_loop *, loop)
{
	__u32 slot = SLOT_COUNT;
	struct scratch *scratch = bpf_map_lookup_percpu_elem(&scratches, &slot, cpu);
	struct cpu_counts *shadows = cpu_counts_of(loop->space, cpu);

	if (!scratch || !shadows)
		return false;
	for (__u32 counter = 0; counter < COUNTER_COUNT; counter++)
		loop->recount->unseen[counter] += take_local_change(
			shadows, counter,
			local_count(loop->space, counter, scratch->percpu_offset));
	return false;
}

/*
 * Brings all shadows up to date and reports the difference. That seeds a new space, and mends one
 * that lost records, missed a hook or had a CPU go offline. Returns an enum audit_outcome.
 */
__noinline int recount(struct space *space, __u64 mm)
{
	struct recount_event *event;
	struct recount_loop loop;
	bool damaged;

	if (!space)
		return AUDIT_GONE;
	event = flush_unsent(space, PRIORITY_VITAL) ? reserve(sizeof(*event), PRIORITY_VITAL)
						    : NULL;
	if (!event)
		return AUDIT_NO_ROOM;
	damaged = space->damaged;
	space->damaged = 0;
	event->head = (struct event){.type = EVENT_RECOUNT,
				     .flags = damaged ? RECOUNT_DAMAGED : 0,
				     .space = space->id,
				     .time = bpf_ktime_get_ns()};
	for (__u32 counter = 0; counter < COUNTER_COUNT; counter++)
		event->unseen[counter] = take_shared_change(space, mm, counter);
	loop = (struct recount_loop){event, space};
	if (!threads_cache_counts())
		repeat(settings.cpu_count, recount_cpu, &loop);
	if (is_torn_down(mm)) {
		bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
		return AUDIT_GONE;
	}
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	return AUDIT_DONE;
}
