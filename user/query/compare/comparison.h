/* --base: the answers of two traces to one query, and the new one's minus the old one's. */
#pragma once

#include "query/compare/matches.h"

typedef struct comparison {
	const struct report *sides[SIDE_COUNT];
	/*
	 * Its trace has only the rows' stacks. A row's `before` is the old figure, and its `bytes`
	 * the difference, the largest first whatever its sign. The rest is as for the new trace.
	 */
	struct report difference;
	struct renames *renames;
	struct functions *functions;
	struct result *result;
} Comparison;

/* The reports have one metric and grouping, and must outlive it. */
struct comparison *comparison_create(const struct report *old, const struct report *new,
				     bool is_for_people);
void comparison_destroy(struct comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_destroy)

/* The 95% intervals of a difference, and of that between two totals. */
struct interval amount_interval(struct amount amount);
struct interval interval_between(const struct result *old, const struct result *new);

static inline struct interval comparison_interval(const struct comparison *comparison)
{
	return interval_between(comparison->sides[SIDE_OLD]->result,
				comparison->sides[SIDE_NEW]->result);
}

/* Whole sentences: each trace's caveats, and how the two recordings differ. Untrusted; free it. */
GPtrArray *comparison_caveats(const struct comparison *comparison);
