/* Which file of a folder gives way next. Private to this folder. */
#pragma once

#include "trace/segments/listing.h"

#define MAX_CHECKPOINTS 256
#define NO_FILE G_MAXUINT

uint64_t listed_bytes(const GArray *files);

/*
 * The index of a segment that is to be thinned or, if it is thinned already, removed. Only the
 * first `count` may give way. `size` is the folder's.
 */
guint next_segment_to_go(const GArray *segments, guint count, uint64_t size);
bool has_too_many_checkpoints(const GArray *segments);

/* The index of the save that is worth least, if it is worth no more than one with this subject. */
guint next_save_to_go(const GArray *saves, const char *subject, int64_t now);
