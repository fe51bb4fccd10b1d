/*
 * Some programs replace their code with a copy, to have it in huge pages. Such a region has lost
 * its file, but the file's data still follow it. The collector is told of that file, and judges by
 * a few of the region's pages.
 */
#pragma once

#include "regions.h"

/* Gaps, and further parts of the copy, that may lie between. */
#define ORIGIN_MAX_STEPS 5
/* How much further apart than in its file a library's segments may be in memory. */
#define MAX_PADDING (2 * TABLE_BYTES)

static __always_inline __u64 file_of(__u64 vma)
{
	return (__u64)BPF_CORE_READ((struct vm_area_struct *)vma, vm_file);
}

/* Whether a region is executable memory rather than a file's own contents. */
__noinline int can_hold_copy(__u64 address)
{
	struct vm_area_struct *vma = (void *)address;
	struct file *file = (void *)file_of(address);

	if (!(BPF_CORE_READ(vma, vm_flags) & VM_EXEC))
		return false;
	if (!file)
		return !BPF_CORE_READ(vma, vm_ops);
	return is_shmem(file) || (BPF_CORE_READ(vma, vm_flags) & VM_HUGETLB);
}

/* Notes the range of the record that was begun, and hashes its pages. */
__noinline int sample_copy(__u32 slot, __u64 vma)
{
	struct scratch *scratch = scratch_of(slot);
	struct region_event *region;

	if (!scratch)
		return 0;
	region = &scratch->region;
	region->copy.start = region->start;
	region->copy.end = region->end;
#pragma unroll
	for (int i = 0; i < COPY_SAMPLES; i++) {
		__u64 address = copy_sample(&region->copy, i);
		__u64 page = mapped_page(scratch->scan.mm, address);

		if (!page && file_of(vma))
			page = cached_page(file_of(vma), region->offset + address - region->start);
		region->copy.hashes[i] = hash_page(slot, page, SAMPLE_BYTES);
	}
	return 0;
}

/* Whether a region maps part of a file that could have code at start..end, further down. */
__noinline int reaches_down(__u64 address, __u64 start, __u64 end)
{
	struct vm_area_struct *vma = (void *)address;
	__u64 offset = BPF_CORE_READ(vma, vm_pgoff) << PAGE_SHIFT;

	/* Some linkers put all segments of a small library in its first page. */
	return !(BPF_CORE_READ(vma, vm_flags) & VM_MAYSHARE) &&
	       (offset || end - start == PAGE_SIZE) &&
	       BPF_CORE_READ(vma, vm_start) - start <= offset + MAX_PADDING;
}

__noinline int is_same_file(__u64 first, __u64 second)
{
	struct path *one = shown_path((void *)first), *other = shown_path((void *)second);

	return BPF_CORE_READ(one, dentry) == BPF_CORE_READ(other, dentry);
}

/* Sets `found` to the next region above it that maps a file and is no copy itself. */
static __always_inline bool find_next_file(__u32 slot, struct scratch *scratch)
{
#pragma unroll
	for (int i = 0; i < ORIGIN_MAX_STEPS; i++) {
		if (!find_region(slot, scratch->scan.mm, scratch->found.end))
			return false;
		if (file_of(scratch->found.vma) && !can_hold_copy(scratch->found.vma))
			return true;
	}
	return false;
}

/*
 * If the found region may be a copy, begins a MAPPING_ORIGIN record and returns its file. The
 * record has that file's next region or, as an empty range, the start of the program's own code.
 */
__noinline __u64 begin_origin(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);
	struct vm_area_struct *next = NULL;
	struct found_region copy;
	struct mm_struct *mm;
	__u64 file = 0;

	if (!scratch || !can_hold_copy(scratch->found.vma))
		return 0;
	copy = scratch->found;
	mm = (void *)scratch->scan.mm;
	if (copy.end > BPF_CORE_READ(mm, start_code) && copy.start < BPF_CORE_READ(mm, end_code)) {
		file = (__u64)BPF_CORE_READ(mm, exe_file);
	} else if (find_next_file(slot, scratch) &&
		   reaches_down(scratch->found.vma, copy.start, copy.end)) {
		next = (void *)scratch->found.vma;
		file = file_of((__u64)next);
	}
	scratch->found = copy;
	if (!file || is_same_file(file, file_of(copy.vma)))
		return 0;
	begin_region(slot, MAPPING_ORIGIN);
	sample_copy(slot, copy.vma);
	scratch->region.start = scratch->region.end = BPF_CORE_READ(mm, start_code);
	scratch->region.vm_flags = VM_EXEC;
	if (next) {
		scratch->region.start = BPF_CORE_READ(next, vm_start);
		scratch->region.end = BPF_CORE_READ(next, vm_end);
		scratch->region.offset = BPF_CORE_READ(next, vm_pgoff) << PAGE_SHIFT;
	}
	return file;
}
