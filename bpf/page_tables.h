/*
 * Reading a space's page tables. Unlike /proc/PID/pagemap this works at the very moment of an
 * event, in order with the other records, and however short the process's life.
 */
#pragma once

#include "ring.h"

#define MAPPING_IS_ANON 1

/* It stops at an entry that covers no more than `1 << shift` bytes. */
static __always_inline struct table_walk walk_tables_to(__u64 mm, __u64 address, __u32 shift)
{
	struct table_walk walk = {.table = (__u64)BPF_CORE_READ((struct mm_struct *)mm, pgd),
				  .shift = PAGE_SHIFT + TABLE_SHIFT * (machine.table_levels - 1)};

	for (int level = 0; level < MAX_TABLE_LEVELS; level++, walk.shift -= TABLE_SHIFT) {
		walk.entry = read_word(walk.table +
				       (address >> walk.shift) % TABLE_PAGES * sizeof(__u64));
		if (walk.shift == shift || !entry_is_table(walk.entry))
			break;
		walk.table = machine.direct_map + entry_table(walk.entry);
	}
	return walk;
}

static __always_inline struct table_walk walk_tables(__u64 mm, __u64 address)
{
	return walk_tables_to(mm, address, PAGE_SHIFT);
}

__noinline int is_present(__u64 mm, __u64 address)
{
	return entry_has_frame(walk_tables(mm, address).entry);
}

/* `within` is the mask of an offset in what the entry maps. */
static __always_inline __u64 mapped_byte(__u64 entry, __u64 within, __u64 address)
{
	if (!entry_has_frame(entry))
		return 0;
	return machine.direct_map + (entry_frame(entry) & ~within) + (address & within);
}

/* Where the kernel sees the byte at a user address, or 0 if its page is absent. */
static __always_inline __u64 kernel_address(__u64 mm, __u64 address)
{
	struct table_walk walk = walk_tables(mm, address);

	return mapped_byte(walk.entry, (1ULL << walk.shift) - 1, address);
}

static __always_inline struct page *page_of(__u64 frame)
{
	return (void *)(machine.page_array +
			(frame >> PAGE_SHIFT) * bpf_core_type_size(struct page));
}

static __always_inline bool is_tail_page(__u64 frame)
{
	struct page *page = page_of(frame);

	return (__u64)BPF_CORE_READ(page, lru.next) & 1;
}

/* Whether the page at `address`, or with `above` the next one, continues a large folio. */
__noinline int continues_folio(__u64 mm, __u64 address, bool above)
{
	__u64 entry = walk_tables(mm, address).entry;

	return entry_has_frame(entry) && is_tail_page(entry_frame(entry) + (above ? PAGE_SIZE : 0));
}

/* For a page in a private file region, where copies are never compound. */
static __always_inline int is_private_copy(__u64 entry)
{
	struct page *page = page_of(entry_frame(entry));

	return !is_tail_page(entry_frame(entry)) &&
	       ((__u64)BPF_CORE_READ(page, mapping) & MAPPING_IS_ANON);
}

__noinline int find_table(struct scratch *scratch, __u64 address)
{
	if (scratch)
		scratch->walk = walk_tables(scratch->scan.mm, address);
	return 0;
}

/* Copies `count` entries of the table in `walk`, from the one for `address`. */
static __always_inline bool read_entries(struct scratch *scratch, __u64 address, __u64 count)
{
	__u64 first = (address >> scratch->walk.shift) % TABLE_PAGES;
	__u64 last = count - 1;

	barrier_var(last);
	return !bpf_probe_read_kernel(scratch->entries, (last % TABLE_PAGES + 1) * sizeof(__u64),
				      (void *)(scratch->walk.table + first * sizeof(__u64)));
}

struct entry_loop {
	struct scratch *scratch;
	struct pages_event *event;
};

LOOP_BODY(classify_entry, index, struct entry_loop *, loop)
{
	struct page_bits *bits = &loop->event->bits[index % TABLE_PAGES / BITS_PER_WORD];
	__u64 entry = loop->scratch->entries[index % TABLE_PAGES];
	__u64 bit = 1ULL << (index % BITS_PER_WORD);
	struct scanner *scan = &loop->scratch->scan;

	if (!entry_has_frame(entry)) {
		if (entry_is_migrating(entry)) {
			bits->moving |= bit;
		} else if (!entry_is_none(entry)) {
			bits->swapped |= bit;
			bits->anon |= bit;
		}
		return false;
	}
	if (entry_is_special(entry))
		return false;
	bits->resident |= bit;
	if (entry_is_dirty(entry))
		bits->dirty |= bit;
	if (scan->region_is_anon || (scan->region_has_copies && is_private_copy(entry)))
		bits->anon |= bit;
	return false;
}

LOOP_BODY(stop_at_entry, index, struct entry_loop *, loop)
{
	return !entry_is_none(loop->scratch->entries[index % TABLE_PAGES]);
}

/* Bits past the event's end mean nothing, so a huge page sets them all. */
static __always_inline void classify_huge_entry(struct pages_event *event, __u64 entry)
{
	struct page *head = page_of(entry_frame(entry) & ~(TABLE_BYTES - 1));
	struct page_bits bits = {};

	if (entry_is_huge(entry)) {
		__u64 mapping = (__u64)BPF_CORE_READ(head, mapping);

		event->head.flags |= SCAN_HUGE;
		bits.resident = mapping ? ~0ULL : 0; /* the huge zero page has none */
		bits.anon = -(mapping & MAPPING_IS_ANON);
		bits.dirty = entry_is_dirty(entry) ? ~0ULL : 0;
	} else {
		bits.moving = ~0ULL;
	}
	for (int i = 0; i < TABLE_PAGES / BITS_PER_WORD; i++)
		event->bits[i] = bits;
}

/* Describes the pages from the scan's address on: one table's worth, or a stretch with no table. */
__noinline int read_pages(__u32 slot, struct pages_event *event)
{
	struct scratch *scratch = scratch_of(slot);
	struct entry_loop loop = {scratch, event};
	__u64 address, end, count;
	__u32 shift;

	if (!scratch || !event)
		return false;
	address = scratch->scan.address;
	end = MIN(scratch->scan.region_end, (address | (TABLE_BYTES - 1)) + 1);
	find_table(scratch, address);
	shift = scratch->walk.shift;
	if (shift == PAGE_SHIFT) {
		count = (end - address) >> PAGE_SHIFT;
		if (!read_entries(scratch, address, count))
			return false;
		repeat(count, classify_entry, &loop);
	} else if (entry_is_none(scratch->walk.entry)) {
		count = MIN(TABLE_PAGES - (address >> shift) % TABLE_PAGES,
			    ((scratch->scan.region_end - 1) >> shift) - (address >> shift) + 1);
		if (!read_entries(scratch, address, count))
			return false;
		/* The last entry that the loop looks at may be in use. */
		count = repeat(count, stop_at_entry, &loop) - 1;
		end = MIN(scratch->scan.region_end, ((address >> shift) + MAX(count, 1)) << shift);
	} else {
		classify_huge_entry(event, scratch->walk.entry);
	}
	event->start = address;
	event->end = end;
	return true;
}

/* The record is reserved first, so it precedes every event that the tables did not show yet. */
static __always_inline struct pages_event *reserve_pages(struct scanner *scan)
{
	struct pages_event *event = reserve(sizeof(*event), PRIORITY_SCAN);

	if (!event)
		return NULL;
	__builtin_memset(event, 0, sizeof(*event));
	event->head = scan->head;
	event->head.type = EVENT_PAGES;
	event->head.time = bpf_ktime_get_ns();
	event->file_counter = scan->file_counter;
	return event;
}
