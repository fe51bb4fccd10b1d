/*
 * The unwinder's memo: a table that the collector writes and the BPF programs read.
 *
 * An unwind depends only on the code and on a few inputs, registers and stack words, each of which
 * decides what is read next. So the unwinds from one ip and sp form a tree. A node lists some
 * inputs of the first unwind that passed there. A reader hashes their values until one is not as
 * expected, or none is left, and the hash then finds the stack or the next node.
 *
 * Only the hash of all inputs names a stack. So a stale or half-written node finds nothing, and the
 * table needs no lock.
 */
#pragma once

#include <linux/types.h>

#define MEMO_MAX_NODES (1 << 16)
#define MEMO_WAYS 2
#define MEMO_NODE_INPUTS 40
#define MEMO_MAX_DEPTH 320 /* a node for each page of the largest stack, and some forks */
#define MEMO_PAGE_BYTES 4096

struct memo_input {
	__u16 offset;	/* from the node's address */
	__u16 expected; /* the low bits of the hash, with this input */
};

struct memo_node {
	__u64 key;     /* the hash before its first input */
	__u64 address; /* of its inputs, all in one page; 0 for registers, 8 bytes each */
	__u64 check;   /* with a stack: the hash after its last input, plus `stack` */
	__u32 stack;
	__u16 size; /* from its address to the end of its highest input */
	__u16 count;
	struct memo_input inputs[MEMO_NODE_INPUTS];
};

_Static_assert(sizeof(struct memo_node) == 192, "three cache lines");

static inline __attribute__((always_inline)) __u64 memo_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ (hash >> 32);
}

/* The key of a tree's root. The collector changes `epoch` to invalidate all its entries. */
static inline __attribute__((always_inline)) __u64 memo_root(__u64 epoch, __u64 code, __u64 ip,
							     __u64 sp, _Bool in_syscall)
{
	return memo_mix(memo_mix(memo_mix(epoch, code * 2 + in_syscall), ip), sp);
}

/* The first of the nodes that may have this key, out of `count`, a power of two. */
static inline __attribute__((always_inline)) __u32 memo_set(__u64 key, __u32 count)
{
	return (__u32)(key >> 32) & (count - MEMO_WAYS);
}
