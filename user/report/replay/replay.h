/* Plays a trace's changes into the ledger, one at a time. */
#pragma once

#include "report/replay/selection.h"

/* Who made pages resident. */
struct owner {
	uint32_t stack;
	uint32_t tid; /* 0 without REPLAY_THREADS */
	enum page_kind kind;
	uint32_t flags;	 /* PAGES_HUGE, _WRITTEN, _LAZY_FREE, _COPIED and _BASELINE */
	uint32_t window; /* how often replay_open_window() was called before they were made resident
			  */
};

/* Neighbouring pages of one owner. Unplaced pages have `start` and `end` 0. */
struct holding {
	uint64_t start, end;
	int64_t bytes;
	struct owner owner;
};

struct totals {
	int64_t resident[KIND_COUNT]; /* bytes, unplaced pages included */
	int64_t swap;
	int64_t mapped;
};

static inline int64_t totals_rss(const struct totals *totals)
{
	return totals->resident[KIND_ANON] + totals->resident[KIND_FILE] +
	       totals->resident[KIND_SHMEM];
}

/* An address space. It is freed at its CHANGE_SPACE_END. */
struct space {
	uint32_t id;
	/* The selected process that it counts for: the first to enter, of several. NULL if none. */
	const struct trace_identity *identity;
	struct region_map *regions;
	struct totals totals;
	uint64_t code_bytes, stack_limit;
};

enum delta_cause {
	DELTA_FILLED,	/* a gain: made resident now */
	DELTA_RELEASED, /* a loss: released now, by the change's stack */
	DELTA_REPLACED, /* a loss: a fill took the pages over */
	DELTA_BOOKED,	/* either: a baseline, a move, new flags, or settled unplaced pages */
	DELTA_ENTERED,	/* a gain of all that a space holds: it counts for `space->identity` now */
	DELTA_LEFT,	/* a loss of all that it holds: an exit or an exec */
};

/*
 * Hears of every gain (bytes > 0) and loss (bytes < 0) in the spaces that count, so its sums equal
 * replay_totals(). An unplaced holding can be negative, which turns the signs above around.
 */
typedef void replay_observer(void *context, const struct space *space, const struct change *change,
			     enum delta_cause cause, const struct holding *delta);

enum replay_flag {
	REPLAY_THREADS = 1 << 0,      /* owners have a tid, at a cost in memory for each thread */
	REPLAY_NO_HANDOVERS = 1 << 1, /* the observer is spared DELTA_ENTERED and DELTA_LEFT */
	REPLAY_NO_REGIONS = 1 << 2,   /* faster, but spaces have no regions and nothing `mapped` */
};

#define WINDOW_BITS 18
#define LAST_WINDOW ((1U << WINDOW_BITS) - 1)

typedef struct replay Replay;

/* Starts before the first change. The trace and the selection must outlive it. */
struct replay *replay_create(struct trace *trace, const struct selection *selection,
			     unsigned flags);
void replay_destroy(struct replay *replay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replay, replay_destroy)

/* Sets the observer, or with NULL removes it. It must not call the functions that move a replay. */
void replay_observe(struct replay *replay, replay_observer *observer, void *context);
/* Pages made resident from here on get a higher `window`, up to the last. Baselines stay at 0. */
void replay_open_window(struct replay *replay);

/*
 * Each gives the next change, selected or not, valid until the next call: peek leaves the ledger as
 * it was before it, and step applies it. NULL at the end, and with `error` on a failure.
 */
const struct change *replay_peek(struct replay *replay, GError **error);
const struct change *replay_step(struct replay *replay, GError **error);
/* Steps forward to an instant. */
bool replay_run_to(struct replay *replay, struct instant instant, GError **error);

struct instant replay_instant(const struct replay *replay);
/* The sum over the spaces that count, each once. */
const struct totals *replay_totals(const struct replay *replay);

/* Any live space, or NULL. */
const struct space *replay_space(const struct replay *replay, uint32_t id);
/* The space that a process is in now, or NULL. */
const struct space *replay_process_space(const struct replay *replay, uint32_t process);
/* What a process is called now, or NULL if it is not alive. */
const struct trace_identity *replay_identity(const struct replay *replay, uint32_t process);
/* The spaces that count, in the order of their ids. The caller frees the array. */
GPtrArray *replay_spaces(const struct replay *replay);

/* Finds the first resident run in [start, end), cut to that range. It may come in pieces. */
bool replay_next_pages(struct replay *replay, const struct space *space, uint64_t start,
		       uint64_t end, struct holding *holding);

typedef void holding_visitor(void *context, const struct space *space,
			     const struct holding *holding);

/*
 * Visits all that a space holds, in positive holdings that add up to its RSS of each kind. Pages
 * that left from no known address come off the unplaced pages first, then off the largest owners.
 * Returns how many bytes came off those owners, which is a guess.
 */
uint64_t replay_holdings(struct replay *replay, const struct space *space, holding_visitor *visit,
			 void *context);

/* Counts a caller's own work against the trace's limits. Past them, the next step fails. */
void replay_charge(struct replay *replay, uint64_t steps);
/* Fails if the replay is past the limits already, or trace_spend() is. */
bool replay_check_limits(const struct replay *replay, GError **error);
