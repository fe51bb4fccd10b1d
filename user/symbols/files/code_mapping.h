/* What is known of mapped code, before any file is opened. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* An executable mapping, as the kernel described it. */
struct code_mapping {
	uint64_t start, end, offset;
	const char *path; /* from the process's root, without " (deleted)"; "[vdso]"; or null */
	dev_t device;	  /* the superblock's, which stat() may not give on overlayfs and btrfs */
	uint64_t inode, size;
	int64_t modified; /* mtime in nanoseconds */
	bool is_late;	  /* it may have been there during earlier unwinds */
};
