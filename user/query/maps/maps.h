/* The address spaces of the selected processes at one instant, a row for each mapping. */
#pragma once

#include "query/replay/replay.h"

enum mapping_role { ROLE_NONE, ROLE_THREAD_STACK, ROLE_STACK_GUARD, ROLE_MALLOC_ARENA };

struct mapping {
	struct region region;
	int64_t resident, dirty; /* bytes */
	/* The rest only with owners. */
	enum mapping_role role;
	uint32_t role_tid; /* of a stack or its guard: the last thread that started on it */
	uint32_t filler;   /* the largest stack of the call site that holds the most */
	int64_t filled;	   /* how much that call site holds */
};

/* In bytes. The first three are pmap's. */
struct mapping_totals {
	int64_t mapped, writable_private, shared;
	int64_t resident, dirty;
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
