/* The hooks on a space's counters. */
#pragma once

#include "compat/thread_caches.h"

SEC("tp_btf/rss_stat")
int on_count(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *counted = (void *)args[0];
	__u32 counter = (__u32)args[1] % COUNTER_COUNT;
	__u64 mm = as_number(counted);
	struct tracee *thread = thread_of(task);
	struct traced_mm *space = thread && thread->mm == mm ? space_with_id(thread->space) : NULL;
	bool reclaims = is_reclaiming(); /* which no thread caches */
	struct amount amount;

	if (!space) {
		thread = NULL;
		space = traced_mm_of(mm);
	}
	if (!space)
		return 0;
	if (!counted->mm_users.counter) { /* the teardown is no event */
		end_traced_mm(space, mm);
		return 0;
	}
	amount = take_amount(space, thread, mm, counter, reclaims);
	amount.reclaimed = reclaims;
	if (counter == COUNTER_SWAP && !space->has_swapped)
		space->has_swapped = 1;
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
	struct traced_mm *space = traced_mm_of(mm);

	if (space)
		end_traced_mm(space, mm);
	return 0;
}
