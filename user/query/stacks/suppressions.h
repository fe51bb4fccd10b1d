/* Valgrind's suppression files. */
#pragma once

#include "query/stacks/frames.h"

#define SUPPRESSIONS_MAX_BYTES (16 << 20)

typedef struct suppressions Suppressions;

struct suppressions *suppressions_create(void);
void suppressions_destroy(struct suppressions *suppressions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Suppressions, suppressions_destroy)

/* Each adds a file's blocks for leaks, and skips the others. `name` is for messages. */
bool suppressions_load(struct suppressions *suppressions, const char *path, GError **error);
bool suppressions_parse(struct suppressions *suppressions, const char *name, const char *text,
			size_t length, GError **error);

/* Shows them the trace whose stacks they will judge. Only the first call does any work. */
void suppressions_learn(struct suppressions *suppressions, const struct trace *trace);
/* Whether a block matches a stack, as from frames_of(), or the allocation that it touches. */
bool suppressions_match(struct suppressions *suppressions, const GArray *frames);
/* The same for the stack of a sampled heap block, which lacks only the allocator's frame. */
bool suppressions_match_block(struct suppressions *suppressions, const GArray *frames);
/* False if a last frame of this name could not change whether any stack matches. */
bool suppressions_may_match_label(const struct suppressions *suppressions, const char *label);

struct block_counts {
	unsigned all;
	unsigned skipped;   /* for other kinds of error */
	unsigned unmatched; /* of the rest, those that have matched nothing so far */
};

void suppressions_restart_count(struct suppressions *suppressions);
struct block_counts suppressions_count(const struct suppressions *suppressions);
