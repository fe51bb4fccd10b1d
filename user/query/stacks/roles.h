/* Whose code a frame is, as far as its name, its source file and its module tell. */
#pragma once

#include "query/stacks/frames.h"

/* From the least likely to be code that the reader can change, to the most. */
enum role {
	ROLE_LABEL,
	ROLE_ENTRY,	/* _start, clone */
	ROLE_PRIMITIVE, /* malloc, memset: it faults and maps on behalf of any code */
	ROLE_RUNTIME,	/* libc, the loader, an allocator, the stubs of a JIT compiler */
	ROLE_LIBRARY,	/* what a language comes with: java.util, node:fs, Go's bytes */
	ROLE_WRAPPER,	/* xmalloc */
	ROLE_PROGRAM,	/* with or without a symbol */
};

enum role frame_role(const struct frame *frame);
/* Whether it is named as a wrapper may be, but so may a culprit: pool_alloc, leak_malloc. */
bool frame_may_be_wrapper(const struct frame *frame);
/* Whether it is malloc or its like, or code of an allocator. */
bool frame_is_allocator(const struct frame *frame);
bool frame_is_loader(const struct frame *frame);

/* A regular expression that remembers its answers, since each name is in many stacks. */
struct pattern {
	GRegex *regex;
	GHashTable *answers; /* starts as NULL */
};

bool pattern_matches(struct pattern *pattern, const char *text);
