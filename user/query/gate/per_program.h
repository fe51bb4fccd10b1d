/* A report's question, put to each program by itself at its own end and at its exit. */
#pragma once

#include "query/report.h"

/* What a pass learns about swap, whose pages have no owner. */
struct swap_facts {
	int64_t swapped_out; /* since the window's start, whether it came back or not */
	int64_t most;
	int64_t most_with_rss; /* with the resident pages of the report's kinds, while any swap */
	/* The kernel counts no shmem in swap for a process, so these bound it. In the window: */
	int64_t shmem_paged_out; /* by MADV_PAGEOUT */
	int64_t shmem_taken;	 /* by reclaim, or by a truncation, which looks the same */
};

/* Reclaim that swaps shmem out takes anonymous pages too. */
static inline int64_t most_shmem_in_swap(const struct swap_facts *swap)
{
	return swap->shmem_paged_out + (swap->most ? swap->shmem_taken : 0);
}

/* `result` has no rows of other programs. Its totals are those of the program's space. */
typedef void program_visitor(void *context, const struct trace_identity *identity,
			     const struct result *result);

struct per_program {
	int64_t budget;	   /* a program that is no larger is not visited */
	bool each_program; /* otherwise it only learns of swap */
	program_visitor *visit;
	void *context;
	struct swap_facts swap; /* so far */
};

/* The report's metric is no flow. */
bool per_program_visit(const struct report *report, struct per_program *options, GError **error);
