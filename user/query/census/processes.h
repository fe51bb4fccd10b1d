/* The heaps of a trace's processes, as its censuses have them. */
#pragma once

#include "query/census/contents.h"

struct process_heap {
	const struct trace_identity *identity;
	struct heap_contents *contents; /* NULL if every census was refused */
	const char *refusal;		/* why, in that case */
};

/*
 * Of struct process_heap: those that grow, the fastest first, then the fragmented, then the
 * largest. A heap with no census in the window has its nearest. The caller frees it.
 */
GArray *process_heaps(const struct trace *trace, const struct selection *selection,
		      struct instant from, struct instant to);

static inline const struct process_heap *process_heap_at(const GArray *heaps, guint index)
{
	return &g_array_index(heaps, struct process_heap, index);
}

/* The first, if it has contents; or NULL. `heaps` may be NULL. */
static inline const struct process_heap *leading_heap(const GArray *heaps)
{
	return heaps && heaps->len && process_heap_at(heaps, 0)->contents
		       ? process_heap_at(heaps, 0)
		       : NULL;
}

/* NULL if that process has none. */
const struct process_heap *process_heap_of(const GArray *heaps,
					   const struct trace_process *process);
