/* The inside of sharing. Private to this folder. */
#pragma once

#include "ledger/state.h"

/* Where pages come from. Up to `tag` it is a key. */
struct origin {
	uint64_t object;
	uint64_t shift; /* from an address to an offset, wrapping around */
	uint32_t kind;
	uint32_t is_copy; /* they were copied from there, and are the space's own */
	uint32_t tag;
	int64_t bytes; /* that have the tag, in all spaces, but for those deferred */
};

struct sharing {
	GHashTable *origins; /* a set */
	GPtrArray *by_tag;
	GArray *free_tags;
	struct sharers *sharers; /* of the spaces that count */
	struct sharers *copies;	 /* the same for their copies, by the original */
	GQueue deferring;
	uint64_t sources; /* of anonymous objects */
};

struct space_sharing {
	struct sharing *sharing;
	const struct space *space;
	struct page_map *origins;
	struct page_map
		*unforked; /* where it may have anonymous pages of its own; NULL: anywhere */
	/* From its first fork on: how often a fork has found a new page at each address. */
	struct page_map *generations;
	uint64_t source;
	struct sharers *tallies[TALLIES]; /* that it is in, or NULL */
	struct repeats held;		  /* its bytes that have an origin, and are no copies */
	/* While it defers its count: see tallies.c. */
	struct space_sharing *parent; /* or NULL */
	struct page_map *counted;
	struct repeats deferred;
	GQueue deferring;
	GList at_parent, in_sharing;
};

/* Neighbouring pages of one origin. */
struct origin_run {
	uint64_t start, end;
	struct origin *origin;
};

static inline bool next_origin(const struct space_sharing *space, uint64_t start, uint64_t end,
			       struct origin_run *found)
{
	struct page_run run;

	if (start >= end || !page_map_next(space->origins, start, end, &run))
		return false;
	*found = (struct origin_run){run.start, run.end, space->sharing->by_tag->pdata[run.tag]};
	return true;
}

/* Steps through the resident pages of a range, and then its swapped ones. Start with `end` at its
 * start. */
static inline bool next_pages_anywhere(const struct space_sharing *space, uint64_t start,
				       uint64_t end, struct holding *pages)
{
	if (pages->owner.flags & PAGES_SWAPPED)
		return space_next_swapped(space->space, pages->end, end, pages);
	return space_next_resident(space->space, pages->end, end, pages) ||
	       space_next_swapped(space->space, start, end, pages);
}

static inline struct object_range in_object(const struct origin *origin, uint64_t start,
					    uint64_t end)
{
	return (struct object_range){origin->object, start + origin->shift, end + origin->shift,
				     origin->kind};
}

/* In origins.c. */
void origins_count_references(struct space_sharing *space, uint64_t start, uint64_t end, int sign);
void origins_set(struct space_sharing *space, uint64_t start, uint64_t end, struct origin key);
void origins_forget(struct space_sharing *space, uint64_t start, uint64_t end);

/* In tallies.c. A range is taken out before its pages or origins change, and put back after. */
void tallies_take_out(struct space_sharing *space, uint64_t start, uint64_t end);
void tallies_put_back(struct space_sharing *space, uint64_t start, uint64_t end);
void tallies_set(struct space_sharing *space, unsigned tally, struct sharers *sharers);
/* `child` has the same origins as `parent`, and is in no tally. */
void tallies_fork(struct space_sharing *child, struct space_sharing *parent);
void tallies_end(struct space_sharing *space);
/* Makes the tallies right for each page, and not only in their sums. */
void tallies_settle(struct sharing *sharing);
