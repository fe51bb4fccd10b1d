/* Keeping a space's pages and its amounts in balance. See model.h. */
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

/* Adds absent pages, or removes present ones, and finds the amount that explains it. */
void account_gain(struct space *space, const struct finding *finding);
void account_loss(struct space *space, const struct finding *finding);
/* Removes whatever pages the finding's range has, of any kind. */
void account_absent(struct space *space, struct finding finding);
/* The same, for a range that is certain to be empty. */
void account_emptied(struct space *space, struct range range, struct thread *thread,
		     uint32_t flags);

void add_credit(struct thread *thread, enum page_kind kind, int64_t pages);
void add_claim(struct space *space, enum page_kind kind, int64_t pages, struct actor actor,
	       struct range hint);
void add_slack(struct space *space, enum page_kind kind, int64_t pages);
void set_unknown_owner(struct space *space, uint32_t stack);

/* Ends a thread's credit. What is left was a miscount if all its pages were `seen`, else a claim.
 */
void close_credit(struct thread *thread, bool seen, struct range hint);
void update_busy(struct thread *thread);

/* Puts the credit and the slack into the trace, so that its total is the kernel's. */
void show_balances(struct space *space);
/* Stops corrections from being dated back past this moment. */
void seal_claims(struct space *space);
/* After a whole audit: gains and losses from before `epoch` that it did not find cancel out. */
void cancel_claims(struct space *space, uint32_t epoch);
void free_claims(struct space *space);

bool has_claims(const struct space *space, enum page_kind kind, int direction);
bool has_slack(const struct space *space);
bool is_unbalanced(const struct space *space, enum page_kind kind);
/* The range that holds the hints of all claims. False if one has none. */
bool find_hinted_range(const struct space *space, struct range *range);
int64_t resident_pages(const struct space *space);
uint32_t next_epoch(struct space *space);
/* Notes that the space may have something to show, audit or wait for. */
void stir(struct space *space);
