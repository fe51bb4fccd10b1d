/* Amounts with a known cause but no address, which wait for the audit. See model.h. */
#pragma once

#include "resolve/emit.h"

void add_unaudited(struct tracked_space *space, enum page_kind kind, int64_t pages,
		   struct actor actor, struct va_range hint);
/* The latest loss of this kind went to swap. */
void note_swap_out(struct tracked_space *space, enum page_kind kind);
/* Matches the first pages of `part` with the amount that fits best, and cuts `part` to those. */
void match_unaudited(struct tracked_space *space, struct found_pages *part);
/* Moves amounts to the unexplained amount, those near `hint` first. */
void discard_unaudited(struct tracked_space *space, enum page_kind kind, enum direction direction,
		       struct va_range hint, int64_t pages);
/* Stops corrections from being dated back past this moment. */
void stop_backdating(struct tracked_space *space);
/* After a whole audit: gains and losses up to `sequence` that it did not find cancel out. */
void cancel_unaudited(struct tracked_space *space, uint32_t sequence);
void free_unaudited(struct tracked_space *space);

static inline bool has_unaudited(const struct tracked_space *space, enum page_kind kind,
				 int direction)
{
	return space->unaudited[kind][direction].length > 0;
}

/* The range that holds the hints of all amounts. False if one has none. */
bool find_hinted_range(const struct tracked_space *space, struct va_range *range);
/* Gives a forked child the gains that the audit has yet to find in its parent. */
void inherit_gains(struct tracked_space *space, const struct tracked_space *parent);
