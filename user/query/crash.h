/* Why the address that a process died of was bad. */
#pragma once

#include "query/replay/replay.h"

/* Each has every change looked at, so only so many are explained. */
#define MAX_EXPLAINED_CRASHES 3

enum crash_cause {
	CRASH_NO_ADDRESS, /* a protection fault, or a signal that was sent */
	CRASH_NEVER_MAPPED,
	CRASH_UNMAPPED,
	CRASH_MOVED,
	CRASH_PROTECTED,     /* by a call after the mapping */
	CRASH_NOT_PERMITTED, /* as mapped */
	CRASH_PAST_END_OF_FILE,
	CRASH_BUS_ERROR, /* any other SIGBUS */
	CRASH_STACK_OVERFLOW,
};

struct crash {
	const struct trace_event *event;
	enum crash_cause cause;
	/*
	 * What holds the address, or last held it; for an overflow, the stack; for an address that
	 * was never mapped, a region that ends within a page below it. Empty if there is none.
	 */
	struct region region;
	/* The change that unmapped, moved or protected the address, for those causes. */
	struct change culprit;
	uint64_t stack_limit; /* for an overflow of the main stack; otherwise 0 */
};

struct crashes {
	GPtrArray *events; /* of the selected processes: struct trace_event */
	struct crash explained[MAX_EXPLAINED_CRASHES]; /* the first of them */
};

/* Joins a replay that is at its start, and which owns the outcome. */
struct crashes *crashes_observe(struct replay *replay, const struct selection *selection);
