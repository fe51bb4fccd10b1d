/* The size of a space, or of several, and the ways to count it. */
#pragma once

#include "ledger/page_map.h"

/* Any of the two bits. With neither, a size is the sum of RSS. */
enum measure {
	MEASURE_RSS,
	MEASURE_SWAP = 1 << 0, /* adds what is in swap */
	MEASURE_ONCE = 1 << 1, /* a page that N spaces share gives 1/N to each */
	MEASURE_REAL = MEASURE_SWAP | MEASURE_ONCE,
	MEASURE_COUNT,
};

/* The bytes that a sum over spaces has too many, since they share pages. */
struct repeats {
	int64_t resident[KIND_COUNT], with_swap[KIND_COUNT];
};

static inline void repeats_add(struct repeats *sum, const struct repeats *more, int sign)
{
	for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
		sum->resident[kind] += sign * more->resident[kind];
		sum->with_swap[kind] += sign * more->with_swap[kind];
	}
}

struct totals {
	int64_t resident[KIND_COUNT]; /* bytes, unplaced pages included */
	int64_t swap;		      /* of anonymous pages: the kernel's count */
	int64_t swapped_shmem;
	int64_t mapped;
	int64_t untraced;	/* bytes that a process outside the trace had too, at the attach */
	int64_t mergeable;	/* spaces that have offered memory to KSM */
	struct repeats repeats; /* zeros for one space, and without ledger_track_sharing() */
};

static inline int64_t totals_of_kind(const struct totals *totals, enum page_kind kind,
				     enum measure measure)
{
	const struct repeats *repeats = &totals->repeats;
	int64_t bytes = totals->resident[kind];

	if (measure & MEASURE_SWAP && kind != KIND_FILE)
		bytes += kind == KIND_ANON ? totals->swap : totals->swapped_shmem;
	if (measure & MEASURE_ONCE)
		bytes -= (measure & MEASURE_SWAP ? repeats->with_swap : repeats->resident)[kind];
	return bytes;
}

static inline int64_t totals_size(const struct totals *totals, enum measure measure)
{
	return totals_of_kind(totals, KIND_ANON, measure) +
	       totals_of_kind(totals, KIND_FILE, measure) +
	       totals_of_kind(totals, KIND_SHMEM, measure);
}

static inline int64_t totals_rss(const struct totals *totals)
{
	return totals_size(totals, MEASURE_RSS);
}

/* The part of a size that is in swap alone. */
static inline int64_t totals_swapped(const struct totals *totals, enum measure measure)
{
	return totals_size(totals, measure | MEASURE_SWAP) -
	       totals_size(totals, measure & MEASURE_ONCE);
}
