/*
 * The unwinder's memo: two tables that the collector writes and the BPF programs read.
 *
 * An unwind depends only on the code, a few registers and a few stack words. A shape lists where
 * those are, and the hash of their values finds the stack. The hash covers the shape too, so a
 * stale or half-written entry finds nothing, and the tables need no lock.
 */
#pragma once

#include <linux/types.h>

#define MEMO_SHAPES 8192
#define MEMO_SHAPE_WAYS 4
#define MEMO_STACKS (1 << 18)
#define MEMO_STACK_WAYS 2
#define MEMO_SPANS 32
#define MEMO_SPAN_BYTES 4096
#define MEMO_SPAN_WORDS 64
#define MEMO_WORDS 512

/* Stack memory within one page, which is read in one go. */
struct memo_span {
	__u64 address;
	__u16 size;
	__u16 first_word, word_count;
	__u16 reserved;
};

struct memo_shape {
	__u64 site;
	__u32 register_mask;
	__u16 span_count;
	__u16 turn; /* in a set's first entry: the collector's own */
	struct memo_span spans[MEMO_SPANS];
	/* Offsets within their span. The verifier wants room for a whole span after any word. */
	__u16 words[MEMO_WORDS + MEMO_SPAN_WORDS];
};

struct memo_stack {
	__u64 check; /* the hash plus `stack` */
	__u64 stack;
};

static inline __attribute__((always_inline)) __u64 memo_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ (hash >> 32);
}

static inline __attribute__((always_inline)) __u64 memo_site(__u64 code, __u64 ip, __u64 sp,
							     _Bool in_syscall)
{
	return memo_mix(memo_mix(memo_mix(0, code * 2 + in_syscall), ip), sp);
}

/* The first of the entries that may hold `hash`. */
static inline __attribute__((always_inline)) __u32 memo_set(__u64 hash, __u32 entries, __u32 ways)
{
	return (__u32)(hash >> 32) & (entries - ways);
}
