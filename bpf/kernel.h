/* Reading the kernel's memory, and every way in which kernels differ. */
#pragma once

#include <linux/bpf.h>
#include <linux/magic.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"

#define PAGE_SHIFT 12
#define PAGE_SIZE (1ULL << PAGE_SHIFT)
#define PAGE_DOWN(address) ((address) & ~(PAGE_SIZE - 1))
#define PAGE_UP(address) PAGE_DOWN((address) + PAGE_SIZE - 1)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* A pointer's value, in a form that the verifier lets us compute with and pass on. */
static __always_inline __u64 as_number(const void *pointer)
{
	__u64 number = (__u64)pointer;

	/* Swapping the bytes twice is the cheapest operation after which it is no pointer. */
	asm("%0 = be64 %0; %0 = be64 %0" : "+r"(number));
	return number;
}

enum special_kfunc_type { KF_bpf_rdonly_cast };

extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;

/*
 * From 6.2 on, a cast lets a program read any kernel address with a plain load, which gives 0 if it
 * faults. The helper takes three calls, and with return mitigations each costs more than the load.
 */
static __always_inline bool has_plain_reads(void)
{
	return bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast);
}

static __always_inline void read_kernel(void *to, __u32 size, const void *from)
{
	const void *word;

	if ((size != sizeof(__u64) && size != sizeof(__u32)) || !has_plain_reads()) {
		bpf_probe_read_kernel(to, size, from);
		return;
	}
	/* Any structure that starts with a number will do. */
	word = bpf_rdonly_cast(from, bpf_core_type_id_kernel(struct timespec64));
	if (size == sizeof(__u64))
		*(__u64 *)to = *(const __u64 *)word;
	else
		*(__u32 *)to = *(const __u32 *)word;
}

/* BPF_CORE_READ() reads through this. */
#undef bpf_core_read
#define bpf_core_read(to, size, from) read_kernel(to, size, __builtin_preserve_access_index(from))

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word;

	read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* Up to 6.1 each thread caches its share of the counters. Later each CPU does. */
static __always_inline bool threads_cache_counts(void)
{
	return bpf_core_field_exists(((struct task_struct *)0)->rss_stat);
}

static __always_inline struct percpu_counter *percpu_counter_of(__u64 mm, __u32 counter)
{
	__u64 first = mm + bpf_core_field_offset(struct mm_struct, rss_stat);

	return (void *)(first + (__u64)counter * bpf_core_type_size(struct percpu_counter));
}

/* Where the part of a counter is that no thread and no CPU holds back. */
static __always_inline __u64 shared_count_address(__u64 mm, __u32 counter)
{
	__u64 offset;

	if (!threads_cache_counts())
		return (__u64)percpu_counter_of(mm, counter) +
		       bpf_core_field_offset(struct percpu_counter, count);
	offset = bpf_core_field_offset(struct mm_struct___cached, rss_stat);
	/* Keeps clang from moving this relocation to where newer kernels would reach it. */
	barrier_var(offset);
	return mm + offset + counter * sizeof(__s64);
}

static __always_inline __s32 cached_count(struct task_struct *task, __u32 counter)
{
	__s32 counts[COUNTER_COUNT];

	bpf_core_read(counts, sizeof(counts), &task->rss_stat.count);
	return counts[counter % COUNTER_COUNT];
}

static __always_inline bool is_torn_down(__u64 mm)
{
	return BPF_CORE_READ((struct mm_struct *)mm, mm_users.counter) == 0;
}

/* While the mmap lock is held for writing, regions and page tables may be missing for a moment. */
static __always_inline bool is_being_rearranged(__u64 mm)
{
	struct mm_struct *space = (void *)mm;

	return bpf_core_field_exists(space->mmap_lock.count) &&
	       (BPF_CORE_READ(space, mmap_lock.count.counter) & RWSEM_WRITER_LOCKED);
}

/* The space whose top page table this page is. Any other page gives no space. */
static __always_inline __u64 user_of_top_table(struct page *page)
{
	/* A former table keeps that word, but is free now or on no list. */
	if (!BPF_CORE_READ(page, _refcount.counter) ||
	    (__u64)BPF_CORE_READ(page, lru.next) == LIST_POISON)
		return 0;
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
