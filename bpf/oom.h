/* Whose limit an OOM kill was for. The tracepoint does not say, so the counters must. */
#pragma once

#include "compat/memcg.h"
#include "loops.h"
#include "targets.h"

struct limit_search {
	__u64 next, suspect;
	__s64 room; /* of the suspect */
};

LOOP_BODY(weigh_ancestor, index, struct limit_search *, search)
{
	struct mem_cgroup *memcg = (void *)search->next;
	__s64 room;

	if (!has_memcg() || !memcg)
		return 1;
	room = BPF_CORE_READ(memcg, memory.max) - BPF_CORE_READ(memcg, memory.usage.counter);
	if (MEMCG_EVENTS(memcg, memory_events_local, MEMCG_OOM) &&
	    (!search->suspect || room < search->room)) {
		search->suspect = (__u64)memcg;
		search->room = room;
	}
	search->next = (__u64)BPF_CORE_READ(memcg, css.parent);
	return 0;
}

/* Adds to the process that is in the scratch. */
static __always_inline void add_memcg(struct scratch *scratch, struct task_struct *task,
				      bool is_victim)
{
	struct memcg_report *counters = (void *)scratch->process.command;
	struct limit_search search = {};

	if (!has_memcg())
		return;
	search.next = (__u64)memcg_of(task);
	read_memcg(&counters->own, search.next);
	if (!is_victim)
		return;
	repeat(MAX_CGROUP_DEPTH, weigh_ancestor, &search);
	read_memcg(&counters->suspect, search.suspect);
	counters->is_searched = !search.next;
}
