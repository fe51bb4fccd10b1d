/* What is known of mapped code, before any file is opened. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "contents.h"

/* An executable mapping, as the kernel described it. */
struct code_mapping {
	uint64_t start, end, offset;
	const char *path; /* from the process's root, without " (deleted)"; "[vdso]"; or null */
	uint64_t inode;	  /* as in /proc/PID/maps */
	uint64_t size;
	int64_t modified; /* mtime in nanoseconds */
	struct file_version version;
	uint64_t base; /* of a library in an archive, once it is found */
	bool is_shared;
	bool is_late; /* it may have been there during earlier unwinds */

	/*
	 * If set, this is no code, but the next region of the file that `copy` may have come from;
	 * with an empty range, the start of that file's code. The copy's own mapping follows.
	 */
	const struct code_copy *copy;
	bool may_be_copy;
};
