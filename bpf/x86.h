/* All that is particular to x86-64: registers, system calls, fault codes and page table entries. */
#pragma once

#include "kernel.h"

#define RED_ZONE 128
#define GOROUTINE_MIN_STACK 2048
#define FAULT_CODE_PRESENT 0x1
#define FAULT_CODE_WRITE 0x2
#define FAULT_CODE_USER 0x4
#define TS_COMPAT 0x2
#define SYSCALL_KILL 62

#define TABLE_SHIFT 9
#define MIN_TABLE_LEVELS 4
#define MAX_TABLE_LEVELS 5
#define ENTRY_PRESENT 0x1ULL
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

/* Calls that matter to the tracer but are no events of their own. They continue enum call_name. */
enum {
	CALL_EXECVE = CALL_COUNT,
	CALL_EXIT_GROUP,
	CALL_READ,
	CALL_WRITE,
	CALL_IOCTL,
	CALL_MMAP_PAGES,  /* 32-bit mmap2 */
	CALL_MMAP_STRUCT, /* 32-bit mmap, with its arguments in memory */
	CALL_IPC,	  /* 32-bit shmat and shmdt */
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
	return task->thread_info.status & TS_COMPAT;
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

enum { DWARF_SP = 7, DWARF_IP = 16 };

static __always_inline void read_registers(struct pt_regs *regs, __u64 *dwarf)
{
	dwarf[0] = regs->ax;
	dwarf[1] = regs->dx;
	dwarf[2] = regs->cx;
	dwarf[3] = regs->bx;
	dwarf[4] = regs->si;
	dwarf[5] = regs->di;
	dwarf[6] = regs->bp;
	dwarf[DWARF_SP] = regs->sp;
	dwarf[8] = regs->r8;
	dwarf[9] = regs->r9;
	dwarf[10] = regs->r10;
	dwarf[11] = regs->r11;
	dwarf[12] = regs->r12;
	dwarf[13] = regs->r13;
	dwarf[14] = regs->r14;
	dwarf[15] = regs->r15;
	dwarf[DWARF_IP] = regs->ip;
}

/* glibc and musl put a thread's control block just above its stack. */
static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

/* Go's stacks lie in its heap, and r14 points at the running one's bounds. Else this is `end`. */
static __always_inline __u64 goroutine_top(const __u64 *dwarf, __u64 end)
{
	__u64 bounds[2], size;

	bpf_probe_read_user(bounds, sizeof(bounds), (void *)dwarf[14]);
	size = bounds[1] - bounds[0];
	if (size < GOROUTINE_MIN_STACK || (size & (size - 1)) ||
	    dwarf[DWARF_SP] - bounds[0] >= size)
		return end;
	return MIN(end, bounds[1]);
}
