/* Making changes. Each goes into the ledger at once, and to the trace through the queue. */
#pragma once

#include "resolve/model.h"

/* Pages that came or went, as a scan or a later event shows. */
struct found_pages {
	enum direction direction;
	struct va_range range;
	enum page_kind kind;
	uint32_t flags;		       /* enum pages_flag */
	struct tracked_thread *thread; /* whose unscanned amount is matched first, or NULL */
	bool replaced;		       /* a FILL follows, so a loss needs no change of its own */
	bool if_expected; /* pass over pages that no amount calls for: theirs may be on its way */
};

/* Applies a change to the ledger alone. */
void space_apply(struct tracked_space *space, struct change *change);
/* Applies it, and sends it to the trace. */
void space_emit(struct tracked_space *space, struct change *change);

/* A change to a range; with CHANGE_FILL, of anonymous pages. The amounts are up to the caller. */
void emit_range(struct tracked_space *space, enum change_type type, struct va_range range,
		uint32_t flags, struct actor actor);
void emit_amount(struct tracked_space *space, enum page_kind kind, int64_t pages,
		 struct actor actor, uint32_t flags);
void emit_swap(struct tracked_space *space, int64_t pages);
/* Ends the pages of a kind, or with KIND_COUNT of any, that a range has in swap. */
void emit_freed_in_swap(struct tracked_space *space, struct va_range range, enum page_kind kind,
			uint32_t flags, struct actor actor);
/* Emits pages whose amount the trace has already. What lowers the total goes first. */
void emit_settled(struct tracked_space *space, const struct found_pages *part, struct actor owner,
		  struct actor emitted_as);

static inline struct change range_change(enum change_type type, struct va_range range,
					 uint32_t flags, struct actor actor)
{
	return (struct change){.type = type,
			       .stack = actor.stack,
			       .tid = actor.tid,
			       .flags = flags,
			       .start = range.start,
			       .end = range.end};
}

struct change pages_change(const struct found_pages *found, struct actor actor);
struct change amount_change(enum page_kind kind, int64_t pages, struct actor actor, uint32_t flags);

/* Advances the space's sequence number, and from here on keeps the ages of pages. */
uint32_t next_sequence(struct tracked_space *space);
/* Cuts a range to its first pages of one age, and returns that age. */
uint32_t first_age(const struct tracked_space *space, struct va_range *range);

/* Shortens the range to at most so many pages. */
static inline void cut_found(struct found_pages *part, int64_t pages)
{
	part->range.end = part->range.start + MIN(range_pages(part->range), pages) * PAGE_BYTES;
}
