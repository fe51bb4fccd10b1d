/*
 * Telling a fault that brings a page back from swap from one that makes a new page. Either way the
 * swap counter's fall is reported before the page, or the two would add up to a false peak.
 */
#pragma once

#include "compat/counters.h"
#include "page_tables.h"

/*
 * For a fault's anonymous amount. The kernel counts it under the table's lock, with the swap entry
 * still there. The fall comes next, on this CPU. If this takes it early, its own hook finds
 * nothing.
 */
__noinline int take_swap_fall_early(struct tracee *thread, struct traced_mm *space, __s32 pages)
{
	struct cpu_counts *shadows;
	__u64 entry;

	if (!thread || !space || threads_cache_counts())
		return false;
	entry = walk_tables(thread->mm, thread->fault.address).entry;
	shadows = cpu_counts_of(space, bpf_get_smp_processor_id());
	if (!shadows || entry_is_none(entry) || entry_has_frame(entry) || entry_is_migrating(entry))
		return false;
	thread->fault.swaps_in = 1;
	__sync_fetch_and_add(&shadows->local[COUNTER_SWAP], -pages);
	return true;
}

/* A thread's cache is read once the page is mapped. There the fall is the sign, and comes first. */
static __always_inline void note_swap_fall(struct fault *fault)
{
	if (threads_cache_counts())
		fault->swaps_in = 1;
}
