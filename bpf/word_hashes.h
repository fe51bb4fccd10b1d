/* Hashing up to a page of words, in a way that is quick to verify. */
#pragma once

#include "state.h"

#define STRETCH_WORDS 32

struct stretch {
	__u64 words[STRETCH_WORDS];
};

/* The verifier follows each turn of a loop, but checks a global function only once. */
__noinline __u64 mix_stretch(__u64 hash, const struct stretch *stretch, __s64 count)
{
	if (!stretch)
		return 0;
	for (int i = 0; i < STRETCH_WORDS && i < count; i++)
		hash = memo_mix(hash, stretch->words[i]);
	return hash;
}

/* Mixes in the whole words among the first `size` bytes of `page`, which has room for a page. */
static __always_inline __u64 mix_page(__u64 hash, const void *page, __u64 size)
{
	__s64 count = (__s64)(size / sizeof(__u64));

#pragma nounroll
	for (__u64 at = 0; at < PAGE_SIZE; at += sizeof(struct stretch), count -= STRETCH_WORDS)
		hash = mix_stretch(hash, page + at, count);
	return hash;
}
