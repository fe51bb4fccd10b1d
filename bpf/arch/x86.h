/* All that is particular to x86-64: registers, system calls, faults, page tables and the vDSO. */
#pragma once

#include "compat/fields.h"

#define user_ip(regs) ((regs)->ip)
#define user_sp(regs) ((regs)->sp)
#define RED_ZONE 128
#define REGISTER_GOROUTINE 14 /* Go code keeps its g there */

/* The arguments of both are the address, the registers and the code. */
#define USER_FAULT_HOOK "tp_btf/page_fault_user"
#define KERNEL_FAULT_HOOK "tp_btf/page_fault_kernel"
#define FAULT_ADDRESS(args) ((args)[0])
#define FAULT_CODE(args) ((args)[2])
#define FAULT_CODE_PRESENT 0x1
#define FAULT_CODE_WRITE 0x2
#define FAULT_CODE_USER 0x4

#define TS_COMPAT 0x2
#define SYSCALL_KILL 62
#define IPC_SHMAT 21
#define IPC_SHMDT 22

#define MIN_TABLE_LEVELS 4
#define MAX_TABLE_LEVELS 5
#define ENTRY_PRESENT 0x1ULL
#define ENTRY_WRITABLE 0x2ULL
#define ENTRY_ACCESSED 0x20ULL
#define ENTRY_DIRTY 0x40ULL
#define ENTRY_HUGE 0x80ULL
#define ENTRY_PROT_NONE 0x100ULL
#define ENTRY_SPECIAL 0x200ULL
#define ENTRY_SAVED_DIRTY (1ULL << 58)
/* 64 TiB. Memory encryption keeps its own bits above that. */
#define ENTRY_FRAME 0x3ffffffff000ULL
#define ENTRY_SWAP_TYPE_SHIFT 59
/* Swap files count up from 0. Migration entries and markers count down from 31. */
#define FIRST_PSEUDO_SWAP_TYPE 20

#define entry_is_table(entry) (((entry) & (ENTRY_PRESENT | ENTRY_HUGE)) == ENTRY_PRESENT)
#define entry_table(entry) (ENTRY_FRAME & (entry))
#define entry_is_huge(entry) (ENTRY_HUGE & (entry))
#define entry_is_writable(entry) (ENTRY_WRITABLE & (entry))
#define entry_is_dirty(entry) ((entry) & (ENTRY_DIRTY | ENTRY_SAVED_DIRTY))
#define entry_is_special(entry) (ENTRY_SPECIAL & (entry)) /* the zero page, or device memory */
/* For an entry without a frame. */
#define entry_is_migrating(entry) ((entry) >> ENTRY_SWAP_TYPE_SHIFT >= FIRST_PSEUDO_SWAP_TYPE)
#define entry_swap_offset(entry) (~(entry) << 5 >> 14)

#define GIB_SHIFT 30
#define TOP_TABLE_CANDIDATES ((ENTRY_FRAME >> GIB_SHIFT) + 1)
#define LIST_POISON 0xdead000000000100

typedef struct {
	struct vdso_image *vdso_image;
} mm_context_t;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, sp;
};

struct vdso_image {
	void *data;
	unsigned long size;
};

struct mm_struct___x86 {
	mm_context_t context;
};

struct thread_info {
	__u32 status;
};

struct thread_struct {
	unsigned long fsbase;
};

struct task_struct___x86 {
	struct thread_info thread_info;
	struct thread_struct thread;
};

#pragma clang attribute pop

/* The direct map starts at a whole GiB, so a table in it can be only one frame of each GiB. */
static __always_inline __u64 top_table_candidate(__u64 table, __u32 index)
{
	return ((__u64)index << GIB_SHIFT) + table % (1ULL << GIB_SHIFT);
}

/* The space whose top page table this page is. Any other page gives no space. */
static __always_inline __u64 user_of_top_table(struct page *page)
{
	/* A former table keeps that word, but is free now or on no list. */
	if (!BPF_CORE_READ(page, _refcount.counter) ||
	    (__u64)BPF_CORE_READ(page, lru.next) == LIST_POISON)
		return 0;
	return mm_of_table_page(page);
}

/* With five levels, the direct map lies below all that four can reach. */
static __always_inline __u32 table_levels_for(__u64 direct_address)
{
	return direct_address < 0xffff800000000000 ? MAX_TABLE_LEVELS : MIN_TABLE_LEVELS;
}

static __always_inline bool entry_is_none(__u64 entry)
{
	return !(entry & ~(ENTRY_ACCESSED | ENTRY_DIRTY));
}

static __always_inline bool entry_has_frame(__u64 entry)
{
	return entry & (ENTRY_PRESENT | ENTRY_PROT_NONE);
}

/* The kernel inverts the frame of an entry that is not present, against L1TF. */
static __always_inline __u64 entry_frame(__u64 entry)
{
	return (entry & ENTRY_PRESENT ? entry : ~entry) & ENTRY_FRAME;
}

enum {
	CALL_MMAP_PAGES = CALL_ARCH, /* 32-bit mmap2 */
	CALL_MMAP_STRUCT,	     /* 32-bit mmap, with its arguments in memory */
	CALL_IPC,		     /* 32-bit shmat and shmdt */
};

#define SYSCALL_LIMIT 512

static const __u8 calls_64[SYSCALL_LIMIT] = {
	[0] = CALL_READ,
	[1] = CALL_WRITE,
	[9] = CALL_MMAP,
	[10] = CALL_MPROTECT,
	[11] = CALL_MUNMAP,
	[12] = CALL_BRK,
	[16] = CALL_IOCTL,
	[17] = CALL_READ,
	[18] = CALL_WRITE,
	[20] = CALL_WRITE,
	[25] = CALL_MREMAP,
	[28] = CALL_MADVISE,
	[30] = CALL_SHMAT,
	[59] = CALL_EXECVE,
	[67] = CALL_SHMDT,
	[149] = CALL_MLOCK,
	[151] = CALL_MLOCKALL,
	[157] = CALL_PRCTL,
	[216] = CALL_REMAP_FILE_PAGES,
	[231] = CALL_EXIT_GROUP,
	[322] = CALL_EXECVE,
	[325] = CALL_MLOCK2,
	[329] = CALL_PKEY_MPROTECT,
	[440] = CALL_PROCESS_MADVISE,
};

static const __u8 calls_32[SYSCALL_LIMIT] = {
	[3] = CALL_READ,
	[11] = CALL_EXECVE,
	[45] = CALL_BRK,
	[54] = CALL_IOCTL,
	[90] = CALL_MMAP_STRUCT,
	[91] = CALL_MUNMAP,
	[117] = CALL_IPC,
	[125] = CALL_MPROTECT,
	[150] = CALL_MLOCK,
	[152] = CALL_MLOCKALL,
	[163] = CALL_MREMAP,
	[172] = CALL_PRCTL,
	[180] = CALL_READ,
	[192] = CALL_MMAP_PAGES,
	[219] = CALL_MADVISE,
	[252] = CALL_EXIT_GROUP,
	[257] = CALL_REMAP_FILE_PAGES,
	[358] = CALL_EXECVE,
	[376] = CALL_MLOCK2,
	[380] = CALL_PKEY_MPROTECT,
	[397] = CALL_SHMAT,
	[398] = CALL_SHMDT,
	[440] = CALL_PROCESS_MADVISE,
};

static __always_inline bool in_32_bit_call(struct task_struct *task)
{
	return ((struct task_struct___x86 *)task)->thread_info.status & TS_COMPAT;
}

static __always_inline __u32 call_of(struct task_struct *task, __u64 number)
{
	if (number >= SYSCALL_LIMIT)
		return CALL_NONE;
	return in_32_bit_call(task) ? calls_32[number] : calls_64[number];
}

static __always_inline bool is_in_syscall(struct pt_regs *regs)
{
	return (long)regs->orig_ax >= 0;
}

static __always_inline void read_arguments(struct task_struct *task, struct pt_regs *regs,
					   __u64 *args)
{
	if (in_32_bit_call(task)) {
		args[0] = (__u32)regs->bx;
		args[1] = (__u32)regs->cx;
		args[2] = (__u32)regs->dx;
		args[3] = (__u32)regs->si;
		args[4] = (__u32)regs->di;
		args[5] = (__u32)regs->bp;
		/* Keeps clang from merging the two branches' loads, which the verifier refuses. */
		barrier();
		return;
	}
	args[0] = regs->di;
	args[1] = regs->si;
	args[2] = regs->dx;
	args[3] = regs->r10;
	args[4] = regs->r8;
	args[5] = regs->r9;
}

/* The first argument of the function that a uprobe has stopped at, and then the next three. */
#define probed_report(regs) ((regs)->di)

static __always_inline void read_probed_values(struct pt_regs *regs, __u64 *values)
{
	values[0] = regs->si;
	values[1] = regs->dx;
	values[2] = regs->cx;
}

/* Gives a call that only 32-bit programs have the common name and arguments. False for others. */
static __always_inline bool translate_call(__u32 *name, __u64 *args, __u64 *result_pointer)
{
	__u32 words[6];

	if (*name == CALL_MMAP_PAGES) {
		*name = CALL_MMAP;
		args[5] <<= PAGE_SHIFT;
	} else if (*name == CALL_MMAP_STRUCT) {
		*name = CALL_MMAP;
		bpf_probe_read_user(words, sizeof(words), (void *)args[0]);
		for (int i = 0; i < 6; i++)
			args[i] = words[i];
	} else if (*name == CALL_IPC && (__u16)args[0] == IPC_SHMAT) {
		*name = CALL_SHMAT;
		*result_pointer = args[3];
		args[0] = args[1];
		args[1] = args[4];
	} else if (*name == CALL_IPC && (__u16)args[0] == IPC_SHMDT) {
		*name = CALL_SHMDT;
		args[0] = args[4];
	} else {
		return false;
	}
	return true;
}

/* A 32-bit call's addresses come with their sign extended. */
static __always_inline __u64 call_result(struct task_struct *task, __u64 result)
{
	return in_32_bit_call(task) && (__u32)result < (__u32)-MAX_ERRNO ? (__u32)result : result;
}

/* A shmat through ipc() stores its address, and returns 0. */
static __always_inline __u64 shmat_result(__u64 result, __u64 result_pointer)
{
	__u32 address;

	if (!result_pointer || result)
		return result;
	bpf_probe_read_user(&address, sizeof(address), (void *)result_pointer);
	return address;
}

/* Whether the task is in a kill() that sends this signal to a group of processes. */
static __always_inline bool is_in_group_kill(struct pt_regs *regs, int signal)
{
	return regs->orig_ax == SYSCALL_KILL && (int)regs->di <= 0 && (int)regs->si == signal;
}

static __always_inline void read_registers(struct pt_regs *regs, __u64 *dwarf)
{
	dwarf[0] = regs->ax;
	dwarf[1] = regs->dx;
	dwarf[2] = regs->cx;
	dwarf[3] = regs->bx;
	dwarf[4] = regs->si;
	dwarf[5] = regs->di;
	dwarf[6] = regs->bp;
	dwarf[REGISTER_SP] = regs->sp;
	dwarf[8] = regs->r8;
	dwarf[9] = regs->r9;
	dwarf[10] = regs->r10;
	dwarf[11] = regs->r11;
	dwarf[12] = regs->r12;
	dwarf[13] = regs->r13;
	dwarf[14] = regs->r14;
	dwarf[15] = regs->r15;
	dwarf[REGISTER_IP] = regs->ip;
}

/* glibc and musl put a thread's control block just above its stack. */
static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return ((struct task_struct___x86 *)task)->thread.fsbase;
}

/* Copies the kernel's image of a space's vDSO to `copy`, unless that is done. */
static __always_inline void copy_vdso_once(struct mm_struct___x86 *mm, __u8 *copy, __u64 room)
{
	struct vdso_image *image = BPF_CORE_READ(mm, context.vdso_image);
	__u64 size = BPF_CORE_READ(image, size);
	void *data = BPF_CORE_READ(image, data);

	if (!copy[0] && size <= room)
		bpf_probe_read_kernel(copy, size, data);
}
