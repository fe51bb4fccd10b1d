/* The processor's numbers, for both sides of the ring. Its code is in bpf/arch/ and user/arch/. */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)

#define ARCH_NAME "x86-64"
#define ARCH_AUDIT AUDIT_ARCH_X86_64
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_GLIBC_LOADER "/lib64/ld-linux-x86-64.so.2"

#define PAGE_SHIFT 12
#define TABLE_SHIFT 9
/* Above every user address, with four levels of page tables or five. */
#define USER_ADDRESS_END (1ULL << 56)

/* In DWARF's order: ax, dx, cx, bx, si, di, bp, sp, r8 to r15, ip. */
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_IP = 16, REGISTER_COUNT = 17 };

#define CACHE_LINE_BYTES 64
/* The flag of mmap() that only this processor has. */
#define ARCH_MAP_FLAG(macro) macro(MAP_32BIT)

/* Every kernel emulates this first instruction for a uprobe, and maps no page to step it in. */
#define PROBED_FUNCTION "nop; ret"

#define FIRST_GLIBC_VERSION "GLIBC_2.2.5"

/* Turns `number`, a long, into the result of that system call, or the negated errno. */
#define ARCH_SYSTEM_CALL(number, first, second, third, fourth)                                     \
	__asm__ volatile("mov %4, %%r10; xor %%r8d, %%r8d; syscall"                                \
			 : "+a"(number)                                                            \
			 : "D"(first), "S"(second), "d"(third), "r"(fourth)                        \
			 : "rcx", "r8", "r10", "r11", "memory", "cc")

#define INSTRUCTION_ALIGNMENT 1
/* From a frame's CFA: a call pushes the return address, and Go then its frame pointer. */
#define RETURN_ADDRESS_OFFSET (-8)
#define GO_FRAME_POINTER_OFFSET (-16)
#define PYTHON_STUB_FRAME_BYTES 16
/* Where a leaf without a frame has its return address: a lazy PLT stub pushes two more words. */
#define RETURN_ADDRESS_SLOTS 3

#else
#error "rssblame runs on x86-64 only"
#endif
