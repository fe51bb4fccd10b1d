/* Giving each traced address space an id and an entry, and taking them back. */
#pragma once

#include "unsent.h"

/* Skips the ids whose entries are still in use. */
TURN(try_next_id, tries, __u32 *, claimed)
{
	__u32 id = __sync_add_and_fetch(&last_space, 1);
	struct space *space = space_entry(id);

	if (!id || !space || __sync_val_compare_and_swap(&space->id, 0, id))
		return false;
	*claimed = id;
	return true;
}

TURN(clear_cpu_counts, cpu, struct space **, space)
{
	struct cpu_counts *shadows = cpu_counts_of(*space, cpu);

	if (shadows)
		*shadows = (struct cpu_counts){};
	return false;
}

static __always_inline void release_id(__u32 id)
{
	struct space *space = space_with_id(id);

	if (space)
		space->id = 0;
}

static __always_inline void forget_space(__u64 mm)
{
	__u32 *entry = bpf_map_lookup_elem(&space_ids, &mm);
	__u32 id = entry ? *entry : 0;

	if (!bpf_map_delete_elem(&space_ids, &mm))
		release_id(id);
}

/* For a space that is being torn down. */
static __always_inline void end_space(struct space *space, __u64 mm)
{
	flush_unsent(space, PRIORITY_VITAL);
	forget_space(mm);
}

/* Returns the id for a space that no one else is opening, or 0. No hook finds it yet. */
__noinline __u32 reserve_space(__u64 mm, __u64 inherited_code)
{
	struct space *space;
	__u32 id = 0;

	if (bpf_map_update_elem(&space_ids, &mm, &id, BPF_NOEXIST))
		return 0;
	repeat(settings.max_spaces, try_next_id, &id);
	space = space_entry(id);
	if (!space || !id) {
		forget_space(mm);
		return 0;
	}
	/* The id must stay, or another space could claim the entry. */
	__builtin_memset(&space->code, 0, sizeof(*space) - offsetof(struct space, code));
	space->damaged = space->has_unsent = space->doubtful = 0;
	space->code = inherited_code;
	if (!inherited_code)
		renew_code(space);
	if (threads_cache_counts())
		return id;
	for (__u32 counter = 0; counter < COUNTER_COUNT; counter++)
		space->local_counts[counter] =
			(__u64)BPF_CORE_READ(percpu_counter_of(mm, counter), counters);
	repeat(settings.cpu_count, clear_cpu_counts, &space);
	return id;
}

/* Lets the hooks find a reserved space. Where an exec raced with list_processes(), the later one
 * wins. */
static __always_inline bool publish_space(__u64 mm, __u32 id)
{
	__u32 *entry = bpf_map_lookup_elem(&space_ids, &mm);

	if (entry)
		release_id(__sync_lock_test_and_set(entry, id));
	return entry != NULL;
}
