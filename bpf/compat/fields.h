/* Fields and arguments that have moved between kernels, or that depend on their configuration. */
#pragma once

#include "compat/reads.h"

/* While the mmap lock is held for writing, regions and page tables may be missing for a moment. */
static __always_inline bool is_write_locked(__u64 mm)
{
	struct mm_struct *space = (void *)mm;

	return bpf_core_field_exists(space->mmap_lock.count) &&
	       (BPF_CORE_READ(space, mmap_lock.count.counter) & RWSEM_WRITER_LOCKED);
}

static __always_inline __u64 mm_of_table_page(struct page *page)
{
	if (bpf_core_field_exists(page->pt_mm))
		return (__u64)BPF_CORE_READ(page, pt_mm);
	return (__u64)BPF_CORE_READ((struct ptdesc *)page, pt_mm);
}

static __always_inline __s64 inode_modified(struct inode *inode)
{
	const __s64 second = 1000000000;

	if (bpf_core_field_exists(inode->i_mtime_sec))
		return BPF_CORE_READ(inode, i_mtime_sec) * second +
		       BPF_CORE_READ(inode, i_mtime_nsec);
	if (bpf_core_field_exists(inode->__i_mtime))
		return BPF_CORE_READ(inode, __i_mtime.tv_sec) * second +
		       BPF_CORE_READ(inode, __i_mtime.tv_nsec);
	return BPF_CORE_READ(inode, i_mtime.tv_sec) * second +
	       BPF_CORE_READ(inode, i_mtime.tv_nsec);
}

/* The name that prctl gave a region without a file, or NULL. */
static __always_inline const char *anon_region_name(struct vm_area_struct *vma)
{
	struct anon_vma_name *name;

	if (!bpf_core_field_exists(vma->anon_name))
		return NULL;
	name = BPF_CORE_READ(vma, anon_name);
	return name ? (char *)name + bpf_core_field_offset(struct anon_vma_name, name) : NULL;
}

/* The mark_victim tracepoint passes the task in some kernels, and only its number in others. */
static __always_inline bool is_oom_victim(struct task_struct *task, __u64 argument)
{
	return argument == (__u64)task || argument == (__u32)BPF_CORE_READ(task, pid);
}
