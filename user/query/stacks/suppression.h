/* One suppression: its lines for frames, and the stacks that they match. */
#pragma once

#include "query/stacks/frames.h"

struct suppression {
	GArray *patterns;	/* innermost frame first */
	guint allocator_frames; /* how many of the first name the allocator, as in fun:malloc */
	bool has_matched;
};

struct suppression *suppression_create(void);
void suppression_destroy(struct suppression *block);

/* Adds a line such as "fun:NAME", which it may change. False if it is no such line. */
bool suppression_add_line(struct suppression *block, char *line);

/* Both take an array of blocks, and set `has_matched` in each that matches. */

/* Whether one matches neighbouring frames anywhere in a stack, as from frames_of(). */
bool blocks_match(const GPtrArray *blocks, const GArray *frames);
/* Whether one would match if the last of the stack's first `count` frames called an allocator. */
bool blocks_match_caller(const GPtrArray *blocks, const GArray *frames, guint count);

/* False if a last frame of this name could not change whether it matches. */
bool suppression_may_match_label(const struct suppression *block, const char *label);

/* Whether a function is malloc, operator new or one of their kin. */
bool is_allocator(const char *name);
