/* Other processes' files in /proc, which may be that of another PID namespace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PAGEMAP_FRAME ((UINT64_C(1) << 55) - 1)

/* If not, a PID there means another process than it does to us. */
bool proc_is_ours(void);

/* A new string, or null if /proc is not ours. */
char *proc_path(pid_t pid, const char *name);

/*
 * Whether it has held its mmap lock for a second, as it may while it waits for a dead file system.
 * Whoever used its cmdline, mem or map_files would wait too. Only the recorder can find that out.
 */
bool proc_is_locked(pid_t pid);

/* A descriptor for reading the process's memory, or -1. */
int proc_open_memory(pid_t pid);

/* The frame of one of our own pages; 0 if the kernel does not tell. */
uint64_t proc_own_frame(uint64_t address);
