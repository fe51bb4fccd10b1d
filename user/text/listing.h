/* The choices that an error offers: "Its marks are: @ready, @load." */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct listing Listing;

struct listing *listing_create(void);
void listing_destroy(struct listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_destroy)

/* Skips repeats, and keeps only the first few. */
void listing_add(struct listing *listing, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool listing_is_empty(const struct listing *listing);
/* One sentence about the `things`, such as "marks". The caller frees it. */
char *listing_text(const struct listing *listing, const char *things);
