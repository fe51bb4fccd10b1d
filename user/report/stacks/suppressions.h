/* Valgrind's suppression files. */
#pragma once

#include "report/stacks/frames.h"

#define SUPPRESSIONS_MAX_BYTES (16 << 20)

typedef struct suppressions Suppressions;

struct suppressions *suppressions_create(void);
void suppressions_destroy(struct suppressions *suppressions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Suppressions, suppressions_destroy)

/* Each adds a file's blocks. `name` is for messages. */
bool suppressions_load(struct suppressions *suppressions, const char *path, GError **error);
bool suppressions_parse(struct suppressions *suppressions, const char *name, const char *text,
			size_t length, GError **error);

/* Whether a block matches neighbouring frames anywhere in a stack, as from frames_of(). */
bool suppressions_match(const struct suppressions *suppressions, const GArray *frames);
/* False if a last frame of this name could not change whether any stack matches. */
bool suppressions_may_match_label(const struct suppressions *suppressions, const char *label);
