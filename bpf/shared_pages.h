/* Naming the anonymous pages that other spaces may have too, for user/resolve/sharing.c. */
#pragma once

#include "compat/anon_pages.h"

#define FRAME_NUMBER_BITS 34
#define NAME_IN_SWAP (1ULL << 63)
#define NAME_SWAP_TYPE_SHIFT 58

static __always_inline __u64 swap_name(__u64 place)
{
	return NAME_IN_SWAP | place >> SWAP_TYPE_SHIFT << NAME_SWAP_TYPE_SHIFT |
	       (place << NAME_COUNT_BITS & ((1ULL << NAME_SWAP_TYPE_SHIFT) - 1));
}

/* The low bits of its index tell it from a page that has the same frame later. */
__noinline __u64 name_frame(__u64 frame)
{
	__u64 page = (__u64)page_of(frame), folio = folio_of(page);
	__u64 within = (page - folio) / page_struct_bytes(), name;
	struct written_folio found = read_written_folio(folio);
	int count = count_mappings(page, folio);

	if (!is_plain_anon(found.mapping))
		return NAME_UNKNOWN;
	count = MIN(MAX(count, 0), NAME_MAPPINGS);
	/* Another space may have only its place in swap. */
	if (has_page_flag(folio, PG_swapcache))
		return swap_name(found.swap_place + within) | count;
	if (count == 1 && !has_page_flag(folio, PG_head))
		return NAME_ALONE;
	name = (found.index + within) << FRAME_NUMBER_BITS | frame >> PAGE_SHIFT;
	return (name << NAME_COUNT_BITS & ~NAME_IN_SWAP) | count;
}

struct naming {
	struct names_event *event; /* holds a table's entries, until each becomes a name */
	__u64 huge_entry;
};

LOOP_BODY(name_entry, index, struct naming *, naming)
{
	__u64 *name = &naming->event->names[index % TABLE_PAGES];
	__u64 entry = naming->huge_entry ?: *name, frame = entry_frame(entry);

	if (naming->huge_entry)
		frame = (frame & ~(TABLE_BYTES - 1)) + index * PAGE_SIZE;
	if (entry_is_none(entry) || (entry_has_frame(entry) && entry_is_special(entry)))
		*name = NAME_UNKNOWN;
	else if (entry_has_frame(entry))
		*name = entry_is_writable(entry) ? NAME_ALONE : name_frame(frame);
	else if (entry_is_migrating(entry) || naming->huge_entry)
		*name = NAME_MOVING;
	else
		*name = swap_name(swap_place_of(entry)) | NAME_UNMAPPED;
	return false;
}

/* Sends the names of one table's pages, and returns an enum audit_outcome. */
__noinline int send_names(__u32 space, __u64 mm, __u64 start)
{
	struct names_event *event = reserve(sizeof(*event), PRIORITY_SCAN);
	struct table_walk walk;
	struct naming naming;

	if (!event)
		return AUDIT_NO_ROOM;
	walk = walk_tables(mm, start);
	naming = (struct naming){event, walk.shift == PAGE_SHIFT ? 0 : walk.entry};
	event->head =
		(struct event){.type = EVENT_NAMES, .space = space, .time = bpf_ktime_get_ns()};
	event->start = start;
	/* A read that fails leaves zeros. */
	bpf_probe_read_kernel(event->names, sizeof(event->names),
			      walk.shift == PAGE_SHIFT ? (void *)walk.table : NULL);
	repeat(TABLE_PAGES, name_entry, &naming);
	event->head.flags = is_write_locked(mm) ? SCAN_UNSURE : 0;
	if (is_torn_down(mm)) {
		bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
		return AUDIT_GONE;
	}
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	return AUDIT_DONE;
}
