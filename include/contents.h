/* Evidence of what a file or a region held, for a collector that comes to it later. */
#pragma once

#include "arch.h"
#include "memo.h"

#define FILE_SAMPLES 3
#define COPY_SAMPLES 3
#define SAMPLE_BYTES (1ULL << PAGE_SHIFT)

/* On overlayfs, this is of the file in a layer. A hash is 0 if its page was not in memory. */
struct file_version {
	__u64 device, inode;
	__s64 changed; /* ctime in nanoseconds, which no user can set back */
	__u64 hashes[FILE_SAMPLES];
};

/* Executable memory that lies where a file's code would. */
struct code_copy {
	__u64 start, end;
	__u64 hashes[COPY_SAMPLES];
};

/* The first page has the headers and the build ID, and the last two the end of the symbols. */
static inline __attribute__((always_inline)) __u64 file_sample(__u64 size, int index)
{
	__u64 pages = (size + SAMPLE_BYTES - 1) / SAMPLE_BYTES;

	return index && pages > (__u64)index ? (pages - index) * SAMPLE_BYTES : 0;
}

/* The first page, the middle one and the last. */
static inline __attribute__((always_inline)) __u64 copy_sample(const struct code_copy *copy,
							       int index)
{
	return (copy->start + (copy->end - 1 - copy->start) * index / (COPY_SAMPLES - 1)) &
	       ~(SAMPLE_BYTES - 1);
}

/* Of the whole words among a page's first `size` bytes. */
static inline __attribute__((always_inline)) __u64 sample_hash(const __u64 *page, __u64 size)
{
	__u64 hash = 1, count = (size < SAMPLE_BYTES ? size : SAMPLE_BYTES) / sizeof(*page);

	for (__u64 i = 0; i < count; i++)
		hash = memo_mix(hash, page[i]);
	return hash | 1;
}
