/* The inside of the ledger. Private to this folder. */
#pragma once

#include "ledger/ledger.h"
#include "ledger/owner_tags.h"

struct space_state {
	struct space space;
	struct page_map *pages; /* of owners' tags */
	struct owner_table *owners;
	uint32_t owner_limit;	      /* see ledger_forget_owners() */
	int64_t in_pages[KIND_COUNT]; /* the bytes in `pages` */
	struct page_map *swapped;     /* like `pages`; NULL until there is one */
	int64_t in_swap[KIND_COUNT];
	GTree *unplaced; /* of struct holding, by stack, kind and epoch; NULL until there is one */
	unsigned deficits; /* how many of those are negative */
	GArray *settling; /* unplaced holdings about to get an address, the oldest first; or NULL */
	struct space_sharing *sharing; /* NULL unless that is tracked */
};

struct ledger {
	GHashTable *spaces;
	struct space_state *recent_space;
	struct totals totals;
	struct sharing *sharing;     /* or NULL */
	const struct change *change; /* being applied */
	uint32_t epoch;
	bool tracks_threads, has_too_many_owners;

	delta_observer *observer;
	void *context;

	uint64_t bytes_counted, all_mapped; /* kept far enough from overflow for any sum of bytes */
	uint64_t block_bound;		    /* the same, for the estimates of all heaps */
};

/* Applies `ledger->change`. */
typedef void space_change(struct ledger *ledger, struct space_state *space);

/* In pages.c. */
void pages_fill(struct ledger *ledger, struct space_state *space);
void pages_drop(struct ledger *ledger, struct space_state *space);
void pages_move(struct ledger *ledger, struct space_state *space);
void pages_flag(struct ledger *ledger, struct space_state *space);
void pages_add_unplaced(struct ledger *ledger, struct space_state *space);

/* In swap.c. */
space_change swap_count, swap_add_found;
/* The range must have nothing in swap yet. */
void swap_put(struct ledger *ledger, struct space_state *space, uint64_t start, uint64_t end,
	      uint32_t tag);
void swap_remove(struct ledger *ledger, struct space_state *space, uint64_t start, uint64_t end);
void swap_move(struct ledger *ledger, struct space_state *space);

/* In origins.c and sharing.c. */
struct sharing *sharing_create(void);
void sharing_destroy(struct sharing *sharing);
/* `parent` may be NULL. */
struct space_sharing *space_sharing_create(struct sharing *sharing, const struct space *space,
					   struct space_sharing *parent);
/* After sharing_end_space(), or along with all the others. */
void space_sharing_destroy(struct space_sharing *space);
void sharing_end_space(struct space_sharing *space);
/* After the space has begun or ceased to count. */
void sharing_count_space(struct ledger *ledger, struct space_sharing *space);
void sharing_set_group(struct space_sharing *space, enum tally tally, struct sharers *group);
/* For a change to a range of pages, or a CHANGE_MAP. */
void sharing_apply(struct ledger *ledger, struct space_state *state, space_change *apply);
/* For a CHANGE_SAME_PAGES. With `other` NULL the pages become the space's own. */
void sharing_join(struct ledger *ledger, struct space_sharing *space, struct space_sharing *other);

/* In blocks.c. `parent` may be NULL. */
struct sampled_heap *heap_clone(const struct sampled_heap *parent);
void heap_destroy(struct sampled_heap *heap);
void blocks_set_sampling(struct ledger *ledger, struct space_state *space);
void blocks_add(struct ledger *ledger, struct space_state *space);
void blocks_free(struct ledger *ledger, struct space_state *space);
void blocks_begin(struct ledger *ledger, struct space_state *space);
void blocks_add_arena(struct ledger *ledger, struct space_state *space);
void blocks_add_range(struct ledger *ledger, struct space_state *space);
void blocks_unmap(struct ledger *ledger, struct sampled_heap *heap, uint64_t start, uint64_t end);
/* A thread has made anonymous pages resident, or released them. */
void blocks_count_pages(struct sampled_heap *heap, uint32_t tid, int64_t bytes);
