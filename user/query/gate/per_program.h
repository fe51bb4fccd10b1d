/* A report's question, put to each program by itself at its own end and at its exit. */
#pragma once

#include "query/report.h"

/* What may be in swap without its owner. Pages that the trace follows there are in the result. */
struct swap_doubts {
	int64_t ownerless; /* anonymous, and no more than went there during the window */
	int64_t shmem;	   /* that left in the window, perhaps for swap */
};

struct program_figures {
	const struct trace_identity *identity;
	const struct result *result; /* of this program alone, with the totals of its space */
	struct swap_doubts swap;
	/* In a window: file and shmem pages in the result that the other processes had already. */
	int64_t shared;
};

typedef void program_visitor(void *context, const struct program_figures *figures);

struct per_program {
	int64_t budget;		/* a program that is no larger is not visited */
	program_visitor *visit; /* NULL to learn only of swap */
	void *context;
	struct swap_doubts swap; /* afterwards: of the report itself */
};

/* The report's metric is no flow. */
bool per_program_visit(const struct report *report, struct per_program *options, GError **error);
