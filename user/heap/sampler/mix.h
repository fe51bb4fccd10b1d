#pragma once

#include <stdint.h>

/* 2^64 divided by the golden ratio. */
#define GOLDEN_STEP 0x9e3779b97f4a7c15ULL

/* SplitMix64's function: each bit of the result depends on every bit of `value`. */
static inline uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}
