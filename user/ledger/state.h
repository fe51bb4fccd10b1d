/* The inside of the ledger. Private to this folder. */
#pragma once

#include "ledger/ledger.h"
#include "ledger/owner_tags.h"

struct space_state {
	struct space space;
	struct page_map *pages; /* of owners' tags */
	struct owner_table *owners;
	int64_t in_pages[KIND_COUNT]; /* the bytes in `pages` */
	GTree *unplaced; /* of struct holding, by stack, kind and epoch; NULL until there is one */
	unsigned deficits; /* how many of those are negative */
	GArray *settling; /* unplaced holdings about to get an address, the oldest first; or NULL */
};

struct ledger {
	GHashTable *spaces;
	struct space_state *recent_space;
	struct totals totals;
	const struct change *change; /* being applied */
	uint32_t epoch;
	bool tracks_threads, has_too_many_owners;

	delta_observer *observer;
	void *context;

	uint64_t bytes_counted, all_mapped; /* kept far enough from overflow for any sum of bytes */
	uint64_t block_bound;		    /* the same, for the estimates of all heaps */
};

/* In pages.c. Each applies `ledger->change`. */
void pages_fill(struct ledger *ledger, struct space_state *space);
void pages_drop(struct ledger *ledger, struct space_state *space);
void pages_move(struct ledger *ledger, struct space_state *space);
void pages_flag(struct ledger *ledger, struct space_state *space);
void pages_add_unplaced(struct ledger *ledger, struct space_state *space);

/* In blocks.c. `parent` may be NULL. */
struct sampled_heap *heap_clone(const struct sampled_heap *parent);
void heap_destroy(struct sampled_heap *heap);
void blocks_set_sampling(struct ledger *ledger, struct space_state *space);
void blocks_add(struct ledger *ledger, struct space_state *space);
void blocks_free(struct ledger *ledger, struct space_state *space);
void blocks_begin(struct ledger *ledger, struct space_state *space);
void blocks_add_arena(struct ledger *ledger, struct space_state *space);
void blocks_unmap(struct ledger *ledger, struct sampled_heap *heap, uint64_t start, uint64_t end);
/* A thread has made anonymous pages resident, or released them. */
void blocks_count_pages(struct sampled_heap *heap, uint32_t tid, int64_t bytes);
