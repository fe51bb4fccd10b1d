/* Evidence of what a file or a region held, for a collector that comes to it later. */
#pragma once

#include <linux/types.h>

#define COPY_SAMPLES 3

/* A hash of 0 means that the pages were not in memory. */
struct file_version {
	__s64 changed; /* ctime in nanoseconds, which no user can set back */
	__u64 head;    /* the hash of the first page */
	__u64 tail;    /* and of the last two */
};

/* Executable memory that lies where a file's code would. */
struct code_copy {
	__u64 start, end;
	__u64 hashes[COPY_SAMPLES]; /* of its first, middle and last page */
};
