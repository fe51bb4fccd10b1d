/* Putting pages into a space and taking them out, and the changes that say so. */
#pragma once

#include "resolve/model.h"

/* Pages that came or went, as a scan or a later event shows. */
struct finding {
	struct range range;
	enum page_kind kind;
	uint32_t flags;	       /* enum pages_flag */
	struct thread *thread; /* whose credit pays first, or NULL */
	bool replaced;	       /* a FILL follows, so a loss needs no change of its own */
	bool if_expected; /* pass over pages that no amount calls for: theirs may be on its way */
};

/* These two leave the amounts to the caller. */
void place_pages(struct space *space, struct range range, enum page_kind kind, uint32_t flags,
		 struct actor actor);
void remove_pages(struct space *space, const struct page_run *run, struct actor actor);

/* Keeps a call's amounts from taking these pages. */
void spare_pages(struct call *call, struct range range);
/* Changes the space's pages alone. */
void update_pages(struct space *space, int direction, const struct finding *finding);
/* Shortens a finding to at most so many pages. */
void cut_finding(struct finding *part, int64_t pages);

struct change pages_change(const struct space *space, int direction, const struct finding *finding,
			   struct actor actor);
struct change amount_change(const struct space *space, enum page_kind kind, int64_t pages,
			    struct actor actor, uint32_t flags);
void emit_amount(struct space *space, enum page_kind kind, int64_t pages, struct actor actor,
		 uint32_t flags);
/* Emits pages whose amount the trace has already. What lowers the total goes first. */
void emit_settled(struct space *space, int direction, const struct finding *part,
		  struct actor owner, struct actor shown_as);
