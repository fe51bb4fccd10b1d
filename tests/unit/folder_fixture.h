/* Records made-up or stored changes into a folder of segments, in a directory of its own. */
#pragma once

#include "report_fixture.h"
#include "trace/segments/keeper.h"
#include "trace/segments/listing.h"

#define HOUR (3600 * NS_PER_SECOND)
#define START_OF_2026 (1767225600 * NS_PER_SECOND)

typedef struct kept {
	char *path;
	struct segment_folder *folder;
	struct keeper *keeper;
	struct builder builder; /* writes to the keeper */
	GArray *incidents;
} Kept;

/* `directory` may hold an earlier recording. */
struct kept *kept_create(const char *directory, uint64_t size, uint64_t wall_time,
			 uint64_t save_over);
/* Ends the recording, if that is still to be done. */
void kept_destroy(struct kept *kept);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kept, kept_destroy)
bool kept_finish(struct kept *kept, GError **error);

/* Lets an hour pass, and waits for the segment that this begins. */
void kept_rotate(struct kept *kept);
/* Of struct listed_file. The caller frees it. */
GArray *segments_in(const char *directory);

/* Writes a trace's changes again, with an hour's pause after each of `parts` - 1 equal parts. */
void rewrite_trace(const char *path, struct builder *builder, unsigned parts,
		   void (*pause)(void *context), void *context);
