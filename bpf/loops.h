/* Loops that are too long for the verifier to unroll. */
#pragma once

#include "kernel.h"

/*
 * Begins the function for one iteration of repeat(), which returns true to stop. The verifier must
 * see that a callback gives 0 or 1. A compiler that knows it drops any mask written in C, and may
 * return a value whose range only it can prove, so the mask is in assembly.
 */
#define LOOP_BODY(name, index, context_type, context)                                              \
	static __always_inline bool name(__u32 index, context_type context);                       \
	static long name##_callback(__u32 number, void *state)                                     \
	{                                                                                          \
		long stop = name(number, state);                                                   \
                                                                                                   \
		asm volatile("%0 &= 1" : "+r"(stop));                                              \
		return stop;                                                                       \
	}                                                                                          \
	static __always_inline bool name(__u32 index, context_type context)

/* Runs a LOOP_BODY() up to `count` times, and gives the number of iterations. */
#define repeat(count, name, context) bpf_loop(count, name##_callback, context, 0)
#pragma GCC poison bpf_loop
