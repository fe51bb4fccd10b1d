/* The memory controller's counters. A kernel may be built without it. */
#pragma once

#include "compat/reads.h"
#include "memcg_counters.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

enum cgroup_subsys_id { memory_cgrp_id };
enum memcg_memory_event { MEMCG_HIGH, MEMCG_MAX, MEMCG_OOM, MEMCG_OOM_KILL };
enum memcg_stat_item { MEMCG_SWAP, MEMCG_SOCK, MEMCG_KMEM };
enum node_stat_item {
	NR_INACTIVE_FILE,
	NR_ACTIVE_FILE,
	NR_SLAB_RECLAIMABLE_B,
	NR_ANON_MAPPED,
	NR_FILE_MAPPED,
	NR_FILE_PAGES,
	NR_FILE_DIRTY,
	NR_SHMEM,
};

struct css_set___memory {
	struct cgroup_subsys_state *subsys[1];
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup___rooted {
	struct cgroup_root *root;
};

struct page_counter {
	atomic64_t usage;
	unsigned long max;
};

struct lruvec_stats {
	long state[1];
};

struct memcg_vmstats {
	long state[1];
};

struct mem_cgroup {
	struct cgroup_subsys_state css;
	struct page_counter memory, swap;
	struct memcg_vmstats *vmstats;
	atomic64_t memory_events[1], memory_events_local[1];
};

#pragma clang attribute pop

/* From 6.10 on a cgroup has only some of a node's statistics, and this one has moved to here. */
#define PACKED_ANON_MAPPED 14

#define NODE_STAT(name) bpf_core_enum_value(enum node_stat_item, name)
#define OWN_STAT(name) bpf_core_enum_value(enum memcg_stat_item, name)

static __always_inline bool has_memcg(void)
{
	return bpf_core_field_exists(((struct mem_cgroup *)0)->vmstats);
}

static __always_inline __s64 word_at(__u64 array, __u64 index)
{
	return (__s64)read_word(array + index * sizeof(__u64));
}

static __always_inline struct mem_cgroup *memcg_of(struct task_struct *task)
{
	return (void *)word_at((__u64)BPF_CORE_READ(task, cgroups) +
				       bpf_core_field_offset(struct css_set___memory, subsys),
			       bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
}

#define MEMCG_EVENTS(memcg, array, name)                                                           \
	word_at((__u64)(memcg) + bpf_core_field_offset(struct mem_cgroup, array),                  \
		bpf_core_enum_value(enum memcg_memory_event, name))

/* As the last flush left them. Reclaim, which comes before a kill, makes one. */
static __always_inline void read_memcg_stats(struct memcg_counters *out, struct mem_cgroup *memcg)
{
	__u64 stats = (__u64)BPF_CORE_READ(memcg, vmstats) +
		      bpf_core_field_offset(struct memcg_vmstats, state);
	__u64 of_nodes = bpf_core_field_size(struct lruvec_stats, state) / sizeof(long);
	__u64 left_out = OWN_STAT(MEMCG_SWAP) - of_nodes;
	__u64 shift = left_out ? NODE_STAT(NR_ANON_MAPPED) - PACKED_ANON_MAPPED : 0;
	/* Only some kernels count NR_WRITEBACK_TEMP, which lies before it and is left out. */
	__u64 shmem = left_out ? PACKED_ANON_MAPPED + 5 : NODE_STAT(NR_SHMEM);

	out->anon = word_at(stats, NODE_STAT(NR_ANON_MAPPED) - shift);
	out->mapped = word_at(stats, NODE_STAT(NR_FILE_MAPPED) - shift);
	out->file = word_at(stats, NODE_STAT(NR_FILE_PAGES) - shift);
	out->dirty = word_at(stats, NODE_STAT(NR_FILE_DIRTY) - shift);
	out->shmem = word_at(stats, shmem);
	out->file_lists = word_at(stats, NODE_STAT(NR_INACTIVE_FILE)) +
			  word_at(stats, NODE_STAT(NR_ACTIVE_FILE));
	out->slab_reclaimable = word_at(stats, NODE_STAT(NR_SLAB_RECLAIMABLE_B));
	out->kernel = word_at(stats, OWN_STAT(MEMCG_KMEM) - left_out);
	out->sockets = word_at(stats, OWN_STAT(MEMCG_SOCK) - left_out);
}

__noinline int read_memcg(struct memcg_counters *out, __u64 address)
{
	struct mem_cgroup *memcg = (void *)address;
	struct cgroup *cgroup;

	if (!has_memcg() || !out || !BPF_CORE_READ(memcg, css.parent))
		return 0;
	cgroup = BPF_CORE_READ(memcg, css.cgroup);
	out->usage = BPF_CORE_READ(memcg, memory.usage.counter);
	out->limit = BPF_CORE_READ(memcg, memory.max);
	out->throttles = MEMCG_EVENTS(memcg, memory_events, MEMCG_HIGH);
	out->hits = MEMCG_EVENTS(memcg, memory_events, MEMCG_MAX);
	out->ooms = MEMCG_EVENTS(memcg, memory_events_local, MEMCG_OOM);
	out->kills = MEMCG_EVENTS(memcg, memory_events, MEMCG_OOM_KILL);
	read_memcg_stats(out, memcg);
	/* In version 1, the counter for swap is that of memory and swap together. */
	if (BPF_CORE_READ((struct cgroup___rooted *)cgroup, root, hierarchy_id))
		return 0;
	out->cgroup = BPF_CORE_READ(cgroup, kn, id);
	out->swap = BPF_CORE_READ(memcg, swap.usage.counter);
	out->swap_limit = BPF_CORE_READ(memcg, swap.max);
	return 0;
}
