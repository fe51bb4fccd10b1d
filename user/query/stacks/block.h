/* One suppression: its lines for frames, and the stacks that they match. */
#pragma once

#include "query/stacks/frames.h"

struct block {
	GArray *patterns;	/* innermost frame first */
	guint allocator_frames; /* how many of the first name the allocator, as in fun:malloc */
	bool has_matched;
};

struct block *block_create(void);
void block_destroy(struct block *block);

/* Adds a line such as "fun:NAME", which it may change. False if it is no such line. */
bool block_add_line(struct block *block, char *line);

/* Whether it matches neighbouring frames anywhere in a stack, as from frames_of(). */
bool block_matches(const struct block *block, const GArray *frames);
/* Whether it would match if the last of the stack's first `count` frames called an allocator. */
bool block_matches_caller(const struct block *block, const GArray *frames, guint count);
/* False if a last frame of this name could not change whether it matches. */
bool block_may_match_label(const struct block *block, const char *label);

/* Whether a function is malloc, operator new or one of their kin. */
bool is_allocator(const char *name);
