/*
 * Runs: a thread that fills memory in order sends one record for many faults, and so stays off the
 * ring's lock. The record goes first, and its length then grows in place. That moves the later
 * faults ahead of other threads' records, so a run ends at any record but another new anonymous
 * page's.
 */
#pragma once

#include "ring.h"

/* Well within the trace's resolution in time. */
#define RUN_TIME (NS_PER_MS / 4)

static __always_inline __u64 *length_of_run(__u64 state)
{
	return &run_lengths[(state >> 32) % MAX_RUNS].state;
}

static __always_inline bool extend_run(struct fault_run *run, __u64 now)
{
	__u64 state = run->state++;

	return state && now < run->deadline && run->breaks == *(volatile __u64 *)&run_breaks &&
	       __sync_val_compare_and_swap(length_of_run(state), state, state + 1) == state;
}

/* Does nothing if the collector is so far behind that the next length is still in use. */
static __always_inline void open_run(struct fault_run *run, struct fault_event *event)
{
	__u64 serial = __sync_add_and_fetch(&last_run, 1), state = serial << 32 | 1;

	if (__sync_val_compare_and_swap(length_of_run(state), 0, state))
		return;
	run->state = state;
	run->breaks = *(volatile __u64 *)&run_breaks;
	run->deadline = event->head.time + RUN_TIME;
	event->head.cause = FAULT_RUN;
	event->head.flags = serial % MAX_RUNS;
}

/* Like try_send(), for a fault that added one anonymous page and took none. */
static __always_inline bool try_send_page(struct fault_run *run, struct fault_event *event)
{
	bool follows = PAGE_DOWN(event->address) == run->next_page && event->write == run->write &&
		       event->head.stack == run->stack && run->stack != EVENT_STACK_SNAPSHOT;

	run->next_page = PAGE_DOWN(event->address) + PAGE_SIZE;
	run->stack = event->head.stack;
	run->write = event->write;
	event->head.time = bpf_ktime_get_ns();
	if (follows && extend_run(run, event->head.time))
		return true;
	run->state = 0;
	if (follows)
		open_run(run, event);
	if (output(&event->head, sizeof(*event), PRIORITY_NORMAL, false))
		return true;
	if (run->state)
		*length_of_run(run->state) = 0;
	run->state = 0;
	return false;
}
