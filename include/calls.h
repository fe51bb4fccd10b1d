/* The system calls that the tracer follows, the same for 32-bit and 64-bit programs. */
#pragma once

/* A result from minus this to -1 is an error. */
#define MAX_ERRNO 4095

/* The values are stored in traces. */
enum call_name {
	CALL_NONE,
	CALL_MMAP, /* the offset is always in bytes */
	CALL_MUNMAP,
	CALL_BRK,
	CALL_MREMAP,
	CALL_MPROTECT,
	CALL_PKEY_MPROTECT,
	CALL_MADVISE,
	CALL_PROCESS_MADVISE,
	CALL_MLOCK,
	CALL_MLOCK2,
	CALL_MLOCKALL,
	CALL_SHMAT,
	CALL_SHMDT,
	CALL_PRCTL, /* PR_SET_VMA only */
	CALL_REMAP_FILE_PAGES,
	CALL_UFFDIO_MOVE, /* the ioctl; its arguments are source, length, destination and mode */
	CALL_COUNT,
};

/* Calls that matter to the tracer but are no events of their own. */
enum { CALL_EXECVE = CALL_COUNT, CALL_EXIT_GROUP, CALL_READ, CALL_WRITE, CALL_IOCTL, CALL_ARCH };

/* Whether madvise frees every page of its range: MADV_DONTNEED, its _LOCKED form, or a guard. */
static inline __attribute__((always_inline)) int advice_releases(unsigned int advice)
{
	enum { DONTNEED = 4, DONTNEED_LOCKED = 24, GUARD_INSTALL = 102 };

	return advice == DONTNEED || advice == DONTNEED_LOCKED || advice == GUARD_INSTALL;
}
