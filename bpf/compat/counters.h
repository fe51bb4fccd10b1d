/*
 * Amounts. The rss_stat tracepoint says only that a counter moved, so we keep a shadow of each of
 * its parts. The changes that we report always add up to the shadows' sum. Besides its shared part,
 * a counter has one for each CPU; or, up to Linux 6.1, for each thread (thread_caches.h).
 */
#pragma once

#include "state.h"

#define SWAP_TRIES 8

/* One CPU's part of a space's counters, as last seen. */
struct cpu_counts {
	__s32 local[COUNTER_COUNT];
};

/* As many as `spaces` has, for each CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct cpu_counts);
} cpu_counts SEC(".maps");

struct amount {
	__s32 pages;
	__s32 skew;	/* belongs to another thread, which raced for the shared part */
	bool exact;	/* no other thread can have a share in `pages` */
	bool reclaimed; /* to make room, which is none of its fault's or its call's own doing */
};

static __always_inline bool threads_cache_counts(void)
{
	return !FOR_NEWER_KERNELS && bpf_core_field_exists(((struct task_struct *)0)->rss_stat);
}

static __always_inline struct percpu_counter *percpu_counter_of(__u64 mm, __u32 counter)
{
	__u64 first = mm + bpf_core_field_offset(struct mm_struct, rss_stat);

	return (void *)(first + (__u64)counter * bpf_core_type_size(struct percpu_counter));
}

/* Where the part of a counter is that no thread and no CPU holds back. */
static __always_inline __u64 shared_count_address(__u64 mm, __u32 counter)
{
	__u64 offset;

	if (!threads_cache_counts())
		return (__u64)percpu_counter_of(mm, counter) +
		       bpf_core_field_offset(struct percpu_counter, count);
	offset = bpf_core_field_offset(struct mm_struct___cached, rss_stat);
	/* Keeps clang from moving this relocation to where newer kernels would reach it. */
	barrier_var(offset);
	return mm + offset + counter * sizeof(__s64);
}

static __always_inline struct cpu_counts *cpu_counts_of(const struct traced_mm *space, __u32 cpu)
{
	__u32 index = cpu * settings.max_spaces + space_index(space->id);

	return bpf_map_lookup_elem(&cpu_counts, &index);
}

/* Threads race for this shadow, so whoever swaps it in first takes the whole change. */
__noinline int take_shared_change(struct traced_mm *space, __u64 mm, __u32 counter)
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

static __always_inline __s32 local_count(const struct traced_mm *space, __u32 counter,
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

static __always_inline struct amount percpu_amount(struct traced_mm *space, __u64 mm, __u32 counter)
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

struct recount_loop {
	struct recount_event *recount;
	struct traced_mm *space;
};

LOOP_BODY(recount_cpu, cpu, struct recount_loop *, loop)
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

/* Brings the CPUs' shadows up to date, and adds the differences to the event. */
static __always_inline void recount_cpus(struct traced_mm *space, struct recount_event *event)
{
	struct recount_loop loop = {event, space};

	if (!threads_cache_counts())
		repeat(settings.cpu_count, recount_cpu, &loop);
}

LOOP_BODY(clear_cpu_counts, cpu, struct traced_mm **, space)
{
	struct cpu_counts *shadows = cpu_counts_of(*space, cpu);

	if (shadows)
		*shadows = (struct cpu_counts){};
	return false;
}

static __always_inline void reset_cpu_counts(struct traced_mm *space, __u64 mm)
{
	if (threads_cache_counts())
		return;
	for (__u32 counter = 0; counter < COUNTER_COUNT; counter++)
		space->local_counts[counter] =
			(__u64)BPF_CORE_READ(percpu_counter_of(mm, counter), counters);
	repeat(settings.cpu_count, clear_cpu_counts, &space);
}

/* The map's own per-CPU pointer and a CPU's element differ by that CPU's offset. */
LOOP_BODY(find_percpu_offset, cpu, void *, unused)
{
	__u32 slot = SLOT_COUNT;
	struct scratch *scratch = bpf_map_lookup_percpu_elem(&scratches, &slot, cpu);
	__u64 pointers = as_number(&scratches) + bpf_core_field_offset(struct bpf_array, pptrs);

	if (scratch)
		scratch->percpu_offset =
			as_number(scratch) - read_word(pointers + SLOT_COUNT * sizeof(__u64));
	return false;
}

static __always_inline void calibrate_counters(void)
{
	machine.needs_cache_hooks = threads_cache_counts();
	repeat(settings.cpu_count, find_percpu_offset, NULL);
}
