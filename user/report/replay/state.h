/* The inside of a replay, shared by replay.c, pages.c and holdings.c. */
#pragma once

#include "report/replay/replay.h"

struct space_state {
	struct space space;
	struct page_map *pages;
	int64_t placed[KIND_COUNT]; /* the bytes in `pages` */
	GTree *unplaced; /* of struct holding, by stack, kind and window; NULL until there is one */
	GArray *settling; /* unplaced holdings about to get an address, the oldest first */
	GQueue selected;  /* the selected processes in it */
};

struct replay {
	struct trace *trace;
	const struct selection *selection;
	unsigned flags;
	struct trace_cursor *cursor;
	const struct change *change; /* peeked at, or being applied */
	struct instant instant;
	uint32_t window;

	GHashTable *spaces, *processes;
	struct space_state *recent_space;
	struct totals totals;
	struct page_map *no_pages; /* all page maps are its clones, to be measured together */
	/* The owners that have a tid or a window, packed in 64 bits. A tag holds an index. */
	GArray *authors;
	GHashTable *author_indexes;

	replay_observer *observer;
	void *context;

	uint64_t steps, next_check;
	uint64_t region_count, unplaced_count;
	uint64_t turnover, all_mapped; /* kept far enough from overflow for any sum of bytes */
};

/* In pages.c. Each applies `replay->change`. */
void pages_fill(struct replay *replay, struct space_state *space);
void pages_drop(struct replay *replay, struct space_state *space);
void pages_move(struct replay *replay, struct space_state *space);
void pages_flag(struct replay *replay, struct space_state *space);
void pages_add_unplaced(struct replay *replay, struct space_state *space);
/* Tells the observer that all of a space's pages start or stop to count. */
void pages_hand_over(struct replay *replay, struct space_state *space, enum delta_cause cause);
