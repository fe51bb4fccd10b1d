/* One space's bytes by blame. Private to the aggregator. */
#pragma once

#include "containers/interner.h"
#include "query/blame.h"

struct sum {
	int64_t bytes, reported;
	int64_t copied;	   /* what PART_COPIES takes from `bytes`, or has */
	int64_t of_others; /* the part that counts for other sharers */
	double unrounded;  /* the same */
	int64_t estimate;  /* what a heap's samples add to `bytes`, or take from it */
	double variance;
	bool is_pending;
};

struct space_sums {
	uint32_t space;
	struct interner *sums; /* from struct blame to struct sum */
	GArray *pending;       /* the ids of those that may differ from what was reported */
	uint64_t visits, allowance;
	uint64_t guessed, swap_changes;
	bool is_stale, is_listed, had_deficit, shares;
};

/* The exact part of a sum. */
static inline int64_t pages_of(const struct sum *sum)
{
	return sum->bytes + sum->copied - sum->of_others;
}

static inline struct sum *pending_at(struct space_sums *sums, uint32_t id)
{
	struct sum *sum = interner_value(sums->sums, id);

	if (!sum->is_pending)
		g_array_append_val(sums->pending, id);
	sum->is_pending = true;
	return sum;
}

static inline struct sum *pending_sum(struct space_sums *sums, const struct blame *blame)
{
	return pending_at(sums, interner_add(sums->sums, blame, NULL));
}

/*
 * In shared_pages.c. Sets `of_others` and `copied` anew in the sums of some spaces, given in the
 * same order. Returns what that cost, in runs of pages.
 */
uint64_t divide_shared(const struct blamer *blamer, const GPtrArray *spaces, const GPtrArray *sums);
