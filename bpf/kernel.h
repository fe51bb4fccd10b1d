/* What every file of the BPF programs needs. */
#pragma once

#include <linux/bpf.h>
#include <linux/magic.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "compat/types.h"

/* Weak, or callers would leave out an argument that one build ignores, and fail the verifier. */
#undef __noinline
#define __noinline __attribute__((noinline, weak))

#define PAGE_SIZE (1ULL << PAGE_SHIFT)
#define PAGE_DOWN(address) ((address) & ~(PAGE_SIZE - 1))
#define PAGE_UP(address) PAGE_DOWN((address) + PAGE_SIZE - 1)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* A pointer's value, in a form that the verifier lets us compute with and pass on. */
static __always_inline __u64 as_number(const void *pointer)
{
	__u64 number = (__u64)pointer;

	/* Swapping the bytes twice is the cheapest operation after which it is no pointer. */
	asm("%0 = be64 %0; %0 = be64 %0" : "+r"(number));
	return number;
}
