/* Turns portraits into the stacks of one trace, so that any writer can show them. */
#pragma once

#include "query/compare/portrait.h"

typedef struct gallery Gallery;

/* It adds to `collage`, which stays the caller's. */
struct gallery *gallery_create(struct trace *collage);
void gallery_destroy(struct gallery *gallery);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gallery, gallery_destroy)

/* Returns its stack in the collage. */
uint32_t gallery_add(struct gallery *gallery, const struct portrait *portrait);
