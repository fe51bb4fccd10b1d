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

/* In nanoseconds. The kernel notes in the top bit of a ctime's that somebody has asked for it. */
#define INODE_NANOSECONDS(inode, seconds, rest)                                                    \
	(BPF_CORE_READ(inode, seconds) * 1000000000 + (BPF_CORE_READ(inode, rest) & 0x7fffffff))
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is a field */
#define INODE_TIME(inode, name)                                                                    \
	(bpf_core_field_exists((inode)->name##_sec)                                                \
		 ? INODE_NANOSECONDS(inode, name##_sec, name##_nsec)                               \
	 : bpf_core_field_exists((inode)->__##name)                                                \
		 ? INODE_NANOSECONDS(inode, __##name.tv_sec, __##name.tv_nsec)                     \
		 : INODE_NANOSECONDS(inode, name.tv_sec, name.tv_nsec))
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * The path that /proc/PID/maps shows. A region on overlayfs has the file of a layer, and newer
 * kernels keep the path that the process opened after its end. The flag for such a file has moved,
 * so it is known by another that comes with it, and by that path being one.
 */
static __always_inline struct path *shown_path(struct file *file)
{
	struct backing_file *backing = (void *)file;

	if (bpf_core_field_exists(backing->user_path) &&
	    (BPF_CORE_READ(file, f_mode) & FMODE_NOACCOUNT)) {
		struct super_block *system = BPF_CORE_READ(backing, user_path.mnt, mnt_sb);

		if (system && system == BPF_CORE_READ(backing, user_path.dentry, d_sb))
			return __builtin_preserve_access_index(&backing->user_path);
	}
	return __builtin_preserve_access_index(&file->f_path);
}

/* Up to 6.7, /proc/PID/maps has the device and inode of the layer's file. No type tells which. */
static __always_inline struct inode *shown_inode(struct file *file, struct path *path)
{
	if (bpf_core_field_exists(((struct mount *)0)->mnt_id_unique) &&
	    path != __builtin_preserve_access_index(&file->f_path))
		return BPF_CORE_READ(path, dentry, d_inode);
	return BPF_CORE_READ(file, f_inode);
}

/* A folio begins with its flags, whose type has changed. */
static __always_inline bool is_up_to_date(struct folio *folio)
{
	return read_word((__u64)folio) >> bpf_core_enum_value(enum pageflags, PG_uptodate) & 1;
}

static __always_inline __u64 tree_slot(struct xa_node *node, __u64 index)
{
	return read_word((__u64)node + bpf_core_field_offset(struct xa_node, slots) +
			 index * sizeof(void *));
}

/* For an inode on tmpfs, which without CONFIG_SHMEM is a ramfs. */
static __always_inline __u64 swapped_shmem_pages(struct inode *inode)
{
	struct shmem_inode_info *info;

	if (!bpf_core_type_exists(struct shmem_inode_info))
		return 0;
	info = (void *)inode - bpf_core_field_offset(struct shmem_inode_info, vfs_inode);
	return BPF_CORE_READ(info, swapped);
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
