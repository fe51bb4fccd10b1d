/* The inside of a replay, shared by replay.c, replay_pages.c and holdings.c. */
#pragma once

#include "report/replay.h"

/* The pages of one stack and kind that have no known address. */
struct unplaced {
	struct owner owner;
	int64_t bytes;
	int64_t fresh_bytes; /* of those; never below 0 */
};

struct space_state {
	struct space space;
	struct page_map *pages;
	int64_t placed[KIND_COUNT]; /* the bytes in `pages` */
	GTree *unplaced;	    /* to struct unplaced; NULL until there is one */
	int64_t settling_fresh;	    /* fresh unplaced bytes that are about to get an address */
	GQueue selected;	    /* the selected processes in it */
};

struct replay {
	struct trace *trace;
	const struct selection *selection;
	unsigned flags;
	struct trace_cursor *cursor;
	const struct change *change; /* peeked at, or being applied */
	struct instant instant;
	bool is_window_open;

	GHashTable *spaces, *processes;
	struct space_state *recent_space;
	struct totals totals;
	struct page_map *no_pages; /* all page maps are its clones, to be measured together */
	/* With REPLAY_THREADS a tag holds an index of these: a stack and a tid in 64 bits. */
	GArray *authors;
	GHashTable *author_indexes;

	replay_observer *observer;
	void *context;

	uint64_t steps, next_check;
	uint64_t region_count, unplaced_count;
	uint64_t turnover, all_mapped; /* kept far enough from overflow for any sum of bytes */
};

/* In replay_pages.c. Each applies `replay->change`. */
void pages_fill(struct replay *replay, struct space_state *space);
void pages_drop(struct replay *replay, struct space_state *space);
void pages_move(struct replay *replay, struct space_state *space);
void pages_flag(struct replay *replay, struct space_state *space);
void pages_add_unplaced(struct replay *replay, struct space_state *space);
/* Tells the observer that all of a space's pages start or stop to count. */
void pages_hand_over(struct replay *replay, struct space_state *space, enum delta_cause cause);

/* An entry's bytes as two holdings, those from before the window first. Either may be empty. */
void unplaced_split(const struct unplaced *unplaced, struct holding parts[2]);
