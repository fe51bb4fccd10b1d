/* The truth about a process, from the kernel. It is only exact while the process stands still. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* In bytes. */
struct footprint {
	int64_t resident, anon, shmem, swap;
};

/* From smaps_rollup, and for shared memory from pagemap, as `status` is approximate. */
struct footprint kernel_footprint(pid_t pid);
/* The bytes of a range that count towards RSS, from pagemap. */
int64_t kernel_resident(pid_t pid, uint64_t start, uint64_t length);
/* The contents of /proc/PID/NAME, also for a process whose first thread has exited. */
const char *kernel_file(pid_t pid, const char *name);

/* The letter that ps shows for a thread's state, or 0 if there is no such thread. */
char kernel_state(pid_t tid);
/* Waits until a process has had so many more faults. */
void await_faults(pid_t pid, uint64_t more);
/* The children of a process's first thread, the oldest first, ended by 0. */
const pid_t *kernel_children(pid_t pid);

/* Sends SIGSTOP, and waits until every thread has stopped. */
void freeze(pid_t pid);
void thaw(pid_t pid);
