/* The state of all address spaces: their regions, and an owner for every resident page. */
#pragma once

#include <glib.h>

#include "ledger/blocks.h"
#include "ledger/sharers.h"

/* Who made pages resident. */
struct owner {
	uint32_t stack;
	uint32_t tid; /* 0 without ledger_track_threads() */
	enum page_kind kind;
	uint32_t flags;	   /* PAGES_HUGE, _WRITTEN, _LAZY_FREE, _COPIED, _BASELINE, _SWAPPED */
	uint32_t epoch;	   /* see ledger_next_epoch() */
	bool is_inherited; /* from before the space's fork; known only where `epoch` is not 0 */
};

/* Neighbouring pages of one owner. Unplaced pages have `start` and `end` 0. */
struct holding {
	uint64_t start, end;
	int64_t bytes;
	struct owner owner;
};

/* An address space. It is freed at its CHANGE_SPACE_END. */
struct space {
	uint32_t id;
	/* The process that it counts for, or NULL. The ledger never looks inside. */
	const struct trace_identity *identity;
	struct region_map *regions;
	struct sampled_heap *heap; /* NULL if no sampler was heard of */
	struct totals totals;
	uint64_t code_bytes, stack_limit;
	uint64_t swap_changes; /* how often its swap has changed, of which no observer hears */
};

enum delta_cause {
	DELTA_FILLED,	/* a gain: made resident now */
	DELTA_RELEASED, /* a loss: released now, by the change's stack */
	DELTA_REPLACED, /* a loss: a fill took the pages over */
	DELTA_RESTATED, /* either: a baseline, a move, new flags, or settled unplaced pages */
};

/*
 * Hears of each gain (bytes > 0) and loss (bytes < 0) that a change brings to a space that counts.
 * An unplaced holding can be negative, which turns the signs above around.
 */
typedef void delta_observer(void *context, const struct space *space, const struct change *change,
			    enum delta_cause cause, const struct holding *delta);

struct ledger;

struct ledger *ledger_create(void);
void ledger_destroy(struct ledger *ledger);

/* From here on owners have a tid, at a cost in memory for each thread. */
void ledger_track_threads(struct ledger *ledger);
/* Tells which pages are the same, at a cost in time. The ledger must be empty the first time. */
void ledger_track_sharing(struct ledger *ledger);
/* The observer must not change the ledger. */
void ledger_observe(struct ledger *ledger, delta_observer *observer, void *context);

#define EPOCH_BITS 18

/*
 * Returns a higher epoch, which pages get that are made resident from here on in a space that
 * counts. All other pages have epoch 0. There are 2^EPOCH_BITS of them.
 */
uint32_t ledger_next_epoch(struct ledger *ledger);

/* Ignores a change that is about no space, or about one that does not exist. */
void ledger_apply(struct ledger *ledger, const struct change *change);
/* Without epochs: frees a space's unused owners, if so many have come that it is worth the time. */
void ledger_forget_owners(struct ledger *ledger, uint32_t id);

/* Whether the changes so far describe more than any machine has, so that sums could overflow. */
bool ledger_is_overfull(const struct ledger *ledger);

/* A live space, or NULL. */
const struct space *ledger_space(struct ledger *ledger, uint32_t id);
/* Makes a live space count for a process, or with NULL for none. */
void ledger_count_for(struct ledger *ledger, uint32_t id, const struct trace_identity *identity);
/* With sharing tracked, keeps a live space's pages in `group` too, or with NULL no longer. */
void ledger_count_in(struct ledger *ledger, uint32_t id, enum tally tally, struct sharers *group);
/* The spaces that count, in the order of their ids. The caller frees the array. */
GPtrArray *ledger_spaces(const struct ledger *ledger);
/* The same with those that do not. */
GPtrArray *ledger_all_spaces(const struct ledger *ledger);
/* The sum of those that count. */
const struct totals *ledger_totals(const struct ledger *ledger);

/* Finds the first resident run in [start, end), cut to that range. It may come in pieces. */
bool space_next_pages(const struct space *space, uint64_t start, uint64_t end,
		      struct holding *holding);
/* The same, whoever owns them: of the owner it gives only the kind and PAGES_WRITTEN. */
bool space_next_resident(const struct space *space, uint64_t start, uint64_t end,
			 struct holding *holding);
/* The same as space_next_pages(), for the pages in swap. Their owners have PAGES_SWAPPED. */
bool space_next_swapped(const struct space *space, uint64_t start, uint64_t end,
			struct holding *holding);
/* The anonymous bytes in swap that have no address; below 0, those that have left it unseen. */
int64_t space_unplaced_swap(const struct space *space);

/*
 * The first run in [start, end) that the spaces that count hold several times, which its tag says.
 * Without MEASURE_SWAP it may include pages that this space has in swap.
 */
bool space_next_shared(const struct space *space, uint64_t start, uint64_t end,
		       enum measure measure, struct page_run *run);
/* The same for what it copied on write since its latest fork, if they hold the original or another
 * copy. */
bool space_next_copies(const struct space *space, uint64_t start, uint64_t end,
		       struct page_run *run);

/*
 * How many of a block's bytes lie in anonymous pages of this epoch or a later one. With
 * MEASURE_ONCE that is its share of them, and none of the copies.
 */
int64_t space_block_bytes(const struct space *space, const struct block *block,
			  uint32_t first_epoch, enum measure measure);
/* Where a CHANGE_BLOCK, _ARENA or _HEAP_RANGE is about to change what the heap's `ranges` say. */
bool space_new_heap_range(const struct space *space, const struct change *change, uint64_t *start,
			  uint64_t *end);

typedef void holding_visitor(void *context, const struct space *space,
			     const struct holding *holding);

/*
 * Visits all that a space holds, in positive holdings that add up to its size of each kind, shared
 * or not. Pages that left from no known address come off the unplaced pages first, then off the
 * largest owners. Returns how many bytes came off those owners, which is a guess.
 */
uint64_t space_holdings(const struct space *space, enum measure measure, holding_visitor *visit,
			void *context);
/* Visits the placed pages in a range. */
void space_holdings_in(const struct space *space, uint64_t start, uint64_t end,
		       enum measure measure, holding_visitor *visit, void *context);
/* Whether any pages have left from no known address. If not, its holdings follow its deltas. */
bool space_has_deficit(const struct space *space, enum measure measure);
