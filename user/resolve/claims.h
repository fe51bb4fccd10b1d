/* Claims: amounts with a known cause but no address, which wait for the audit. See model.h. */
#pragma once

#include "resolve/placement.h"

void add_claim(struct space *space, enum page_kind kind, int64_t pages, struct actor actor,
	       struct range hint);
/* Pays for the first pages of `part` from the claim that fits best, and cuts `part` to those. */
void pay_from_claim(struct space *space, int direction, struct finding *part);
/* Turns claims to gained pages into slack, those near `hint` first. */
void retire_gains(struct space *space, enum page_kind kind, struct range hint, int64_t pages);
/* Stops corrections from being dated back past this moment. */
void seal_claims(struct space *space);
/* After a whole audit: gains and losses from before `epoch` that it did not find cancel out. */
void cancel_claims(struct space *space, uint32_t epoch);
void free_claims(struct space *space);

bool has_claims(const struct space *space, enum page_kind kind, int direction);
/* Gains less losses. */
int64_t claimed_balance(const struct space *space, enum page_kind kind);
/* The range that holds the hints of all claims. False if one has none. */
bool find_hinted_range(const struct space *space, struct range *range);
/* Gives a forked child the claims to pages that the audit has yet to find in its parent. */
void inherit_gains(struct space *space, const struct space *parent);
