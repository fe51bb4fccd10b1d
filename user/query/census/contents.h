/* What a heap holds and what grows in it, from one process's censuses. */
#pragma once

#include "query/heap/trend.h"

/* Blocks of one type and size, or in a row of several sizes. The figures are the last census's. */
struct heap_group {
	const char *type; /* untrusted; empty if they have none */
	int64_t least_size, block_size;
	int64_t blocks, bytes;
	int64_t grown_blocks, grown_bytes; /* since the first */
	uint32_t row;			   /* its row's number, which a row has too */
};

typedef struct heap_contents {
	const struct census *first, *last;
	unsigned count;	 /* of the censuses */
	bool has_growth; /* they lie far enough apart to tell of it */
	/* Both of struct heap_group. The groups that grew most come first, and then the largest. */
	GArray *groups;
	/* For people: a type's sizes together, and minor sizes in ranges. The leader comes first.
	 */
	GArray *rows;

	enum trend_kind verdict;
	int64_t rate;	  /* bytes a second: of the leader, or else of all that grows */
	bool has_leader;  /* TREND_GROWING: one row explains it */
	bool has_stopped; /* TREND_STEADY: it grew at first */
	/* A row of the program's own type, with a whole number of the first row's blocks for each.
	 */
	const struct heap_group *owner;
	unsigned blocks_per_owner;
} HeapContents;

/* A recording of years has fewer. */
#define CENSUS_MAX_SERIES 64

/* From one to that many `censuses`, in time order. They have no refusal, and outlive it. */
struct heap_contents *heap_contents_create(const GPtrArray *censuses);
void heap_contents_destroy(struct heap_contents *contents);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeapContents, heap_contents_destroy)

static inline const struct heap_group *heap_group_at(const GArray *groups, guint index)
{
	return &g_array_index(groups, struct heap_group, index);
}

/* Whether the group is in that row, and brings a good part of its size or its growth. */
bool heap_group_leads(const struct heap_group *group, const struct heap_group *row);

static inline int64_t heap_grown(const struct heap_contents *contents, enum heap_figure figure)
{
	return census_figure(contents->last, figure) - census_figure(contents->first, figure);
}
