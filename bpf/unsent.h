/*
 * Amounts that found no room in the ring. A space sums them up, with their high-water mark, and
 * sends no other amount before that sum. So its total and its peak stay right through a loss.
 */
#pragma once

#include "ring.h"

static __always_inline void add_unsent(struct traced_mm *space, __u32 counter, __s32 pages,
				       enum loss loss)
{
	__s32 *fall = space->unsent.fall;

	__sync_fetch_and_add(&space->unsent.pages[counter % COUNTER_COUNT], pages);
	__sync_fetch_and_add(&fall[counter % COUNTER_COUNT], -pages);
	if (fall[COUNTER_FILE] + fall[COUNTER_ANON] + fall[COUNTER_SHMEM] <= 0)
		__builtin_memset(fall, 0, sizeof(space->unsent.fall));
	space->has_unsent = 1;
	count_mm_loss(space, loss);
}

__noinline int send_unsent(struct traced_mm *space, __u32 priority)
{
	struct unsent_event *event;

	if (!space)
		return false;
	event = reserve(sizeof(*event), priority);
	if (!event)
		return false;
	space->has_unsent = 0;
	event->head = (struct event){
		.type = EVENT_UNSENT, .space = space->id, .time = bpf_ktime_get_ns()};
	if (__sync_lock_test_and_set(&space->lost_samples, 0))
		event->head.flags = UNSENT_SAMPLES;
	for (__u32 counter = 0; counter < COUNTER_COUNT; counter++) {
		event->amounts.pages[counter] =
			__sync_lock_test_and_set(&space->unsent.pages[counter], 0);
		event->amounts.fall[counter] =
			__sync_lock_test_and_set(&space->unsent.fall[counter], 0);
	}
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	return true;
}

/* Returns whether the collector now has all the amounts of `space`, which may be NULL. */
static __always_inline bool flush_unsent(struct traced_mm *space, enum priority priority)
{
	return !space || !space->has_unsent || send_unsent(space, priority);
}
