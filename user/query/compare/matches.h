/* The rows of two results, gathered by what they are in both. */
#pragma once

#include "query/compare/functions.h"

/* Some bytes, and the variance of that figure where it is an estimate. */
struct amount {
	int64_t bytes;
	double variance;
};

/* Whether an estimate is no further from 0 than chance takes it, but for one time in 370. */
static inline bool is_noise(struct amount amount)
{
	return amount.variance > 0 &&
	       (double)amount.bytes * (double)amount.bytes <= 9 * amount.variance;
}

/* The rows of one program, chain of functions, label and kind. */
struct match {
	const char *comm;
	const char
		*leaf; /* as the new trace has it, with "?" for a PID or a thread's id; or NULL */
	enum page_kind kind;
	GPtrArray *rows[SIDE_COUNT]; /* struct row, of which one side may have none */
	int64_t before;
	struct amount change;
	bool has_others; /* its figures include stacks that have more frames than its rows */
};

/* Of struct match, whose texts are kept in `names`. The caller frees the array, which owns them. */
GPtrArray *matches_find(const struct report *const sides[SIDE_COUNT], const struct renames *renames,
			struct functions *functions, GStringChunk *names);
