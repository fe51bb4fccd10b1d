/* The kernel's types and constants, as far as we use them. libbpf finds each field by its name. */
#pragma once

#include <linux/types.h>

#include "events.h"

#define GFP_HIGHMEM 0x2
#define GFP_MOVABLE 0x8
#define GFP_ZERO 0x100
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define SIGNAL_GROUP_EXIT 0x4
#define RWSEM_WRITER_LOCKED 1
#define RLIMIT_STACK 3
#define SIGBUS 7
#define SIGKILL 9
#define SIGSEGV 11
#define SEND_SIG_PRIV 1 /* in place of a siginfo, from the kernel itself */
#define MINOR_BITS 20
#define FMODE_NOACCOUNT 0x20000000

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__s64 counter;
} atomic64_t;

typedef struct {
	__u32 val;
} kuid_t;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
};

struct page {
	struct list_head lru; /* bit 0 of its first word marks the tail of a compound page */
	struct address_space *mapping;
	atomic_t _refcount;
	struct mm_struct *pt_mm; /* later in struct ptdesc */
};

struct ptdesc {
	struct mm_struct *pt_mm;
};

enum pageflags { PG_uptodate };

struct folio {
	struct address_space *mapping;
	unsigned long index;
};

struct xarray {
	void *xa_head;
};

struct xa_node {
	unsigned char shift;
	void *slots[1];
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	__s64 i_size;
	__u32 i_rdev;
	__s64 i_mtime_sec, i_ctime_sec; /* 6.11 on */
	__u32 i_mtime_nsec, i_ctime_nsec;
	struct timespec64 __i_mtime, __i_ctime; /* from 6.7 and 6.6, to 6.10 */
	struct timespec64 i_mtime, i_ctime;
};

struct shmem_inode_info {
	unsigned long swapped;
	struct inode vfs_inode;
};

struct address_space {
	struct inode *host;
	struct xarray i_pages;
};

struct qstr {
	const unsigned char *name;
};

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
};

struct dentry {
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	__u64 mnt_id_unique; /* 6.8 on */
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	struct address_space *f_mapping;
	unsigned int f_mode;
};

struct backing_file {
	struct path user_path; /* 6.7 on, and in later releases of 6.6 */
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fs_struct {
	struct path root;
};

struct anon_vma_name {
	char name[0];
};

struct vm_special_mapping {
	const char *name;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct mm_struct *vm_mm;
	struct file *vm_file;
	struct anon_vma *anon_vma;
	const struct vm_operations_struct *vm_ops;
	void *vm_private_data;
	struct anon_vma_name *anon_name; /* with CONFIG_ANON_VMA_NAME */
};

struct maple_tree {
	void *ma_root;
};

struct rw_semaphore {
	atomic64_t count; /* not with PREEMPT_RT */
};

struct percpu_counter {
	__s64 count;
	__s32 *counters;
};

struct mm_struct {
	struct maple_tree mm_mt;
	void *pgd;
	struct file *exe_file;
	atomic_t mm_users;
	struct rw_semaphore mmap_lock;
	unsigned long task_size, total_vm;
	unsigned long start_code, end_code, start_brk, brk, start_stack, arg_start, arg_end;
	unsigned long env_start, env_end;
	struct percpu_counter rss_stat[COUNTER_COUNT]; /* 6.2 on */
};

struct mm_rss_stat {
	atomic64_t count[COUNTER_COUNT];
};

struct mm_struct___cached {
	struct mm_rss_stat rss_stat;
};

struct task_rss_stat {
	int events;
	int count[COUNTER_COUNT];
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct rlimit {
	unsigned long rlim_cur;
};

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	unsigned int flags;
	struct rlimit rlim[16];
};

struct cred {
	kuid_t euid;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
	struct cgroup *cgroup;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct task_struct {
	void *stack;
	unsigned int flags;
	struct mm_struct *mm;
	struct task_rss_stat rss_stat; /* up to 6.1 */
	int exit_code;
	unsigned int in_execve : 1;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	unsigned long min_flt, maj_flt;
	struct cred *cred;
	char comm[COMM_BYTES];
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	unsigned long sas_ss_sp, sas_ss_size;
	struct css_set *cgroups;
	int pagefault_disabled;
	struct reclaim_state *reclaim_state; /* while it frees memory for an allocation */
	struct bpf_local_storage *bpf_storage;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct bpf_array {
	void *pptrs[1];
};

struct bpf_ringbuf {
	struct page **pages;
	unsigned long consumer_pos, producer_pos;
};

struct bpf_ringbuf_map {
	struct bpf_ringbuf *rb;
};

#pragma clang attribute pop

/* The start of a fault's siginfo, which is part of the kernel's ABI. */
struct fault_siginfo {
	int signal, error, code;
	__u64 address;
};
