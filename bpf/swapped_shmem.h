/*
 * Shared memory in swap. No page table and no counter knows of it: its file does. The kernel's
 * `Swap` has all such pages in a mapped range, whoever touched them, and so have our scans.
 */
#pragma once

#include "regions.h"

#define PAGE_IN_SWAP (~0ULL)

/* Notes whether the found region maps a file with pages in swap. */
__noinline int note_swapped_file(struct scratch *scratch)
{
	struct vm_area_struct *vma;
	struct traced_mm *space;
	struct scanner *scan;
	struct file *file;

	if (!scratch)
		return 0;
	scan = &scratch->scan;
	scan->swapped_file = 0;
	vma = (void *)scratch->found.vma;
	file = BPF_CORE_READ(vma, vm_file);
	if (!file || !is_shmem(file) || !swapped_shmem_pages(BPF_CORE_READ(file, f_mapping, host)))
		return 0;
	scan->swapped_file = (__u64)BPF_CORE_READ(file, f_mapping);
	scan->file_start = scratch->found.start - (BPF_CORE_READ(vma, vm_pgoff) << PAGE_SHIFT);
	scan->flags |= SCAN_SWAPPED_SHMEM;
	space = space_with_id(scan->head.space);
	if (space) /* others can move its pages at any time */
		space->needs_audit = 1;
	return 0;
}

/* PAGE_IN_SWAP, or else how many pages from this address on the file does not have at all. */
__noinline __u64 look_in_file(struct scratch *scratch, __u64 address)
{
	struct cache_entry found;

	if (!scratch)
		return 0;
	found = find_in_cache((void *)scratch->scan.swapped_file,
			      (address - scratch->scan.file_start) >> PAGE_SHIFT);
	if (found.entry & TREE_VALUE)
		return PAGE_IN_SWAP;
	return found.entry ? 0 : found.pages;
}

LOOP_BODY(classify_hole, index, struct entry_loop *, loop)
{
	struct page_bits *bits = &loop->event->bits[index % TABLE_PAGES / BITS_PER_WORD];
	__u64 bit = 1ULL << (index % BITS_PER_WORD);

	if (!((bits->resident | bits->moving | bits->swapped) & bit) &&
	    look_in_file(loop->scratch, loop->event->start + index * PAGE_SIZE) == PAGE_IN_SWAP)
		bits->swapped |= bit;
	return false;
}

/* Adds them to what read_pages() found. A long range without tables may get shorter. */
__noinline int add_swapped_shmem(struct scratch *scratch, struct pages_event *event)
{
	struct entry_loop loop = {scratch, event};
	__u64 empty;

	if (!scratch || !event || !scratch->scan.swapped_file)
		return 0;
	empty = look_in_file(scratch, event->start);
	if (empty != PAGE_IN_SWAP && empty >= TABLE_PAGES) {
		event->end = MIN(event->end, event->start + (empty << PAGE_SHIFT));
		return 0;
	}
	event->end = MIN(event->end, event->start + TABLE_BYTES);
	repeat((event->end - event->start) >> PAGE_SHIFT, classify_hole, &loop);
	return 0;
}
