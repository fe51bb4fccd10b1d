/*
 * What the resolver knows of the traced processes.
 *
 * For each space and kind, the kernel's count is always the sum of:
 *   - the pages, whose addresses are known;
 *   - the threads' credit: amounts whose addresses a scan is about to show;
 *   - the claims: amounts with a known cause but no address, which wait for the audit;
 *   - the slack: whatever else the events and the pages disagree by.
 */
#pragma once

#include "resolve/journal.h"

struct range {
	uint64_t start, end;
};

static inline bool ranges_overlap(struct range a, struct range b)
{
	return MAX(a.start, b.start) < MIN(a.end, b.end);
}

static inline int64_t range_pages(struct range range)
{
	return (int64_t)((range.end - range.start) / PAGE_BYTES);
}

static inline uint64_t page_down(uint64_t address)
{
	return address & ~(PAGE_BYTES - 1);
}

static inline uint64_t page_up(uint64_t address)
{
	return page_down(address + PAGE_BYTES - 1);
}

/* A page's tag holds its kind, whether it was written, and the epoch in which it came. */
enum { TAG_KIND_MASK = 3, TAG_WRITTEN = 4, TAG_EPOCH_SHIFT = 3 };
#define LAST_EPOCH (UINT32_MAX >> TAG_EPOCH_SHIFT)

static inline enum page_kind tag_kind(uint32_t tag)
{
	return (tag & TAG_KIND_MASK) - 1;
}

static inline uint32_t tag_epoch(uint32_t tag)
{
	return tag >> TAG_EPOCH_SHIFT;
}

static inline enum page_kind counter_kind(uint32_t counter)
{
	if (counter == COUNTER_ANON)
		return KIND_ANON;
	return counter == COUNTER_FILE ? KIND_FILE : KIND_SHMEM;
}

/* An amount that goes into the trace only if it lasts until someone could look. */
struct balance {
	int64_t pages;
	int64_t shown;
};

/* A system call between its entry and the end of its scan. */
struct call {
	enum call_name name;
	uint64_t args[6];
	struct range range;
	struct range released[2];      /* in the order in which the kernel empties them */
	struct range rest[KIND_COUNT]; /* of released[next[kind]], still to be emptied */
	unsigned next[KIND_COUNT];
	struct page_map *raced; /* pages there that other threads put meanwhile, or that it skips */
	int64_t pages;
	bool gained, lost;
	bool returned;
	bool unmapped; /* another thread has shown that its range is gone already */
	bool blocked;  /* its return waits for another thread's */
	struct return_event result;
};

struct thread {
	uint32_t tid;
	struct process *process;
	struct space *space;
	uint32_t stack; /* of its call, or else of its latest fault */
	struct balance credit[KIND_COUNT];
	struct range fault; /* its latest, until its next event shows that it is over */
	uint64_t fault_time;
	char comm[COMM_BYTES];
	bool fault_writes;
	bool busy; /* it has a call or credit */
	struct call call;
};

enum { GAINS, LOSSES, DIRECTIONS };

static inline int64_t sign_of(int direction)
{
	return direction == GAINS ? 1 : -1;
}

/* Lets the opposite amount of a race arrive before it sets off an audit. */
#define AUDIT_DELAY (2 * NS_PER_MS)

struct audit_state {
	uint64_t due;
	uint64_t covered; /* scanned from 0 up to here, with nothing put off */
	uint32_t epoch;	  /* when that began */
	unsigned failures;
	bool queued;
	bool wants_whole; /* the pages may be wrong even if they add up */
	bool regions_differ;
	bool put_off; /* since the last EVENT_SCAN_END */
	bool tried_hints;
};

struct space {
	struct resolver *resolver;
	uint32_t number; /* in events */
	uint32_t id;	 /* in the trace */
	uint64_t mm;
	uint64_t stack_limit;
	GPtrArray *processes, *threads, *busy_threads;
	struct process *unborn; /* a forked child, until its scan has shown what it inherited */

	struct region_map *regions; /* their `time` is an epoch */
	struct page_map *pages;
	int64_t placed[KIND_COUNT];

	/* Counts claims and forks, so that a page can tell whether it is older than one. */
	uint32_t epoch, fork_epoch;
	GQueue claims[KIND_COUNT][DIRECTIONS];
	struct page_map *dropped; /* with the epoch, while there are claims to pages */
	struct balance slack[KIND_COUNT];
	uint32_t unknown_owner; /* of the slack, and of pages that nothing else explains */
	struct audit_state audit;

	GQueue waiting;	  /* events that came ahead of their turn */
	uint32_t awaited; /* the thread that they wait for */
};

struct process {
	uint32_t id, pid;
	struct space *space;
	uint64_t known_since;
	struct change start; /* its identity is kept current */
	struct change crash; /* its latest bad fault */
};

struct resolver {
	struct resolver_sink sink;
	struct journal *journal;
	GHashTable *spaces, *processes, *threads; /* by number, PID and TID */
	struct thread *last_thread;
	GHashTable *restless; /* the spaces that may have something to show, audit or wait for */
	uint32_t last_space, last_process;
	struct region vsyscall;
};

static inline uint32_t intern(struct resolver *resolver, const char *text)
{
	return resolver->sink.string(resolver->sink.context, text);
}

/* Sends a change about a space to the trace. */
static inline void space_emit(struct space *space, struct change *change)
{
	change->space = space->id;
	journal_add(space->resolver->journal, change);
}

static inline uint64_t space_now(const struct space *space)
{
	return journal_now(space->resolver->journal);
}

static inline uint32_t next_epoch(struct space *space)
{
	if (space->epoch < LAST_EPOCH)
		space->epoch++;
	return space->epoch;
}

/* Notes that the space may have something to show, audit or wait for. */
static inline void stir(struct space *space)
{
	if (space->audit.queued)
		return;
	space->audit.queued = true;
	space->audit.due = MAX(space->audit.due, space_now(space) + AUDIT_DELAY);
	g_hash_table_add(space->resolver->restless, space);
}

/* Who did something. */
struct actor {
	uint32_t stack, tid;
};

static inline struct actor thread_actor(const struct thread *thread)
{
	return (struct actor){thread->stack, thread->tid};
}
