/* Keeping a space's pages and its amounts in balance. See model.h. */
#pragma once

#include "resolve/claims.h"

/* Adds absent pages, or removes present ones, and finds the amount that explains it. */
void account_gain(struct space *space, const struct finding *finding);
void account_loss(struct space *space, const struct finding *finding);
/* Removes whatever pages the finding's range has, of any kind. */
void account_absent(struct space *space, struct finding finding);
/* The same, for a range that is certain to be empty. */
void account_emptied(struct space *space, struct range range, struct thread *thread,
		     uint32_t flags);

void add_credit(struct thread *thread, enum page_kind kind, int64_t pages);
void add_slack(struct space *space, enum page_kind kind, int64_t pages);
/* The same for each kind, and into the trace at once, as pages that came or went. */
void add_shown_slack(struct space *space, const int64_t pages[KIND_COUNT]);
void set_unknown_owner(struct space *space, uint32_t stack);

/* Ends a thread's credit. What is left was a miscount if all its pages were `seen`, else a claim.
 */
void close_credit(struct thread *thread, bool seen, struct range hint);
void update_busy(struct thread *thread);

/* Puts the credit and the slack into the trace, so that its total is the kernel's. */
void show_balances(struct space *space);

bool has_slack(const struct space *space);
bool is_unbalanced(const struct space *space, enum page_kind kind);
int64_t resident_pages(const struct space *space);
