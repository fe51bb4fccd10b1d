/* The life of a traced address space: its id and entry, its first count, and its end. */
#pragma once

#include "compat/counters.h"
#include "unsent.h"

/* Skips the ids whose entries are still in use. */
LOOP_BODY(try_next_id, tries, __u32 *, taken)
{
	__u32 id = __sync_add_and_fetch(&last_space, 1);
	struct traced_mm *space = space_entry(id);

	if (!id || !space || __sync_val_compare_and_swap(&space->id, 0, id))
		return false;
	*taken = id;
	return true;
}

static __always_inline void release_id(__u32 id)
{
	struct traced_mm *space = space_with_id(id);

	if (space)
		space->id = 0;
}

static __always_inline void forget_mm(__u64 mm)
{
	__u32 *entry = bpf_map_lookup_elem(&space_ids, &mm);
	__u32 id = entry ? *entry : 0;

	if (!bpf_map_delete_elem(&space_ids, &mm))
		release_id(id);
}

/* For a space that is being torn down. */
static __always_inline void end_traced_mm(struct traced_mm *space, __u64 mm)
{
	flush_unsent(space, PRIORITY_VITAL);
	forget_mm(mm);
}

/* Returns the id for a space that no one else is opening, or 0. No hook finds it yet. */
__noinline __u32 reserve_space(__u64 mm, __u64 inherited_code)
{
	struct traced_mm *space;
	__u32 id = 0;

	if (bpf_map_update_elem(&space_ids, &mm, &id, BPF_NOEXIST))
		return 0;
	repeat(settings.max_spaces, try_next_id, &id);
	space = space_entry(id);
	if (!space || !id) {
		forget_mm(mm);
		return 0;
	}
	/* The id must stay, or another space could take the entry. */
	__builtin_memset(&space->code, 0, sizeof(*space) - offsetof(struct traced_mm, code));
	space->has_losses = space->has_unsent = space->needs_audit = space->has_swapped = 0;
	space->code = inherited_code;
	if (!inherited_code)
		renew_code(space);
	reset_cpu_counts(space, mm);
	return id;
}

/* Lets the hooks find a reserved space. If an exec raced with list_processes(), the later wins. */
static __always_inline bool publish_space(__u64 mm, __u32 id)
{
	__u32 *entry = bpf_map_lookup_elem(&space_ids, &mm);

	if (entry)
		release_id(__sync_lock_test_and_set(entry, id));
	return entry != NULL;
}

/*
 * Brings all shadows up to date and reports the difference. That seeds a new space, and repairs one
 * that lost records, missed a hook or had a CPU go offline. Returns an enum audit_outcome.
 */
__noinline int recount_mm(struct traced_mm *space, __u64 mm)
{
	struct recount_event *event;
	bool after_loss;

	if (!space)
		return AUDIT_GONE;
	event = flush_unsent(space, PRIORITY_VITAL) ? reserve(sizeof(*event), PRIORITY_VITAL)
						    : NULL;
	if (!event)
		return AUDIT_NO_ROOM;
	after_loss = space->has_losses;
	space->has_losses = 0;
	event->head = (struct event){.type = EVENT_RECOUNT,
				     .flags = after_loss ? RECOUNT_AFTER_LOSS : 0,
				     .space = space->id,
				     .time = bpf_ktime_get_ns()};
	for (__u32 counter = 0; counter < COUNTER_COUNT; counter++)
		event->unseen[counter] = take_shared_change(space, mm, counter);
	recount_cpus(space, event);
	if (event->unseen[COUNTER_SWAP])
		space->has_swapped = 1;
	if (is_torn_down(mm)) {
		bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
		return AUDIT_GONE;
	}
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	return AUDIT_DONE;
}
