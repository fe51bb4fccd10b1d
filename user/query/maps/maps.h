/* The address spaces of the selected processes at one instant, a row for each mapping. */
#pragma once

#include "query/replay/replay.h"

enum mapping_role { ROLE_NONE, ROLE_THREAD_STACK, ROLE_STACK_GUARD, ROLE_MALLOC_ARENA };

/* The call site that holds the most of some pages. */
struct filler {
	uint32_t stack; /* its largest */
	int64_t bytes;
};

struct mapping {
	struct region region;
	int64_t resident, dirty, swapped; /* bytes */
	/* The rest only with owners. */
	enum mapping_role role;
	uint32_t role_tid; /* of a stack or its guard: the last thread that started on it */
	struct filler of_resident, of_swapped;
};

/* In bytes. The first three are pmap's. */
struct mapping_totals {
	int64_t mapped, writable_private, shared;
	int64_t resident, dirty;
	int64_t swapped;  /* the process's, at a known address or not */
	int64_t unplaced; /* what the process's RSS has beyond `resident` */
};

struct process_maps {
	const struct trace_identity *identity;
	GArray *mappings; /* struct mapping, by address until maps_sort() */
	struct mapping_totals totals;
};

struct maps {
	const struct trace *trace;
	struct instant at;
	bool has_owners;
	GArray *processes; /* struct process_maps; those that were alive */
};

enum maps_order { MAPS_BY_ADDRESS, MAPS_BY_SIZE, MAPS_BY_RSS, MAPS_BY_DIRTY, MAPS_ORDER_COUNT };

/*
 * Runs a replay from its start to `at`; it owns the outcome. With `owners` each mapping call keeps
 * its row. Without, like neighbours are joined.
 */
const struct maps *maps_at(struct replay *replay, const struct selection *selection,
			   struct instant at, bool owners, GError **error);
/* Puts the largest of each process first. Equal ones stay in the order of their addresses. */
void maps_sort(const struct maps *maps, enum maps_order order);
