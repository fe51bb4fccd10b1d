/*
 * One step in the life of processes and their memory. The resolver makes changes, a trace stores
 * them, and the ledger applies them. Ids are the trace's, and enum values are stored in traces.
 */
#pragma once

#include "calls.h"
#include "ledger/page_map.h"
#include "ledger/region_map.h"
#include "sampler.h"

/* The stacks that every trace has, each a single bracketed frame. */
enum {
	STACK_NONE,
	STACK_BEFORE_TRACING,
	STACK_EXEC,
	STACK_KERNEL, /* the parent of a label that names the actor */
	STACK_LOST,
	STACK_TRUNCATED, /* the parent of stacks that do not reach their start */
	STACK_UNATTRIBUTED,
	STACK_FIRST_FREE,
};

#define NS_PER_SECOND UINT64_C(1000000000)
#define STACK_BITS 24 /* of an id */

enum change_type {
	/*
	 * `start` in reports: the hooks are live and the baseline is taken. Everything before it
	 * has time 0.
	 */
	CHANGE_READY = 1,
	/* The recorder was alive at this time. Sent about once a second, and last of all. */
	CHANGE_TICK,
	/* space, birth. A fork copies the parent's regions and pages, but no unplaced pages. */
	CHANGE_SPACE_START,
	/* space. Its teardown, in one step. It comes before or after its process's exit or exec. */
	CHANGE_SPACE_END,
	/*
	 * process, space, identity. A space counts only while a process is in it. Several processes
	 * share one after vfork or CLONE_VM.
	 */
	CHANGE_PROCESS_START,
	/* process, space, identity: the process moves into a new, empty space. */
	CHANGE_PROCESS_EXEC,
	/* process, identity: a new name or cgroup. */
	CHANGE_PROCESS_RENAME,
	/* process, exit. */
	CHANGE_PROCESS_EXIT,
	/* process, space, tid, stack (its creator's), thread: a thread starts, or is renamed. */
	CHANGE_THREAD,
	/* space, stack, tid, range, region. MAP, UNMAP and ALTER leave pages alone. */
	CHANGE_MAP,
	/* space, stack, tid, range. */
	CHANGE_UNMAP,
	/* space, stack, tid, range, region.flags, region.label: see region_map_alter(). */
	CHANGE_ALTER,
	/* space, stack, tid, range, move: the pages move with their owners. Regions stay. */
	CHANGE_MOVE,
	/* space, stack, tid, range, kind, flags: `stack` owns these pages now, new or not. */
	CHANGE_FILL,
	/* space, stack (who released them), tid, range, flags. */
	CHANGE_DROP,
	/* space, range, flags: adds PAGES_WRITTEN or PAGES_LAZY_FREE to resident pages. */
	CHANGE_FLAG,
	/*
	 * space, stack, tid, kind, flags, amount: the kernel's count moved, at no known address.
	 * The RSS of a kind is the space's pages plus the sum of these. The sum for one stack is
	 * positive for pages that it owns, and negative for pages that it took from owners still
	 * unknown.
	 */
	CHANGE_UNPLACED,
	/* space, amount: the anonymous pages in swap rose or fell. A fork starts with none. */
	CHANGE_SWAP,
	/* process, space, tid, stack, range (may be empty), call. It follows its own changes. */
	CHANGE_CALL,
	/* process (0 for the shell), tid, mark. */
	CHANGE_MARK,
	/* process: the OOM killer chose it. Its memory is still whole. */
	CHANGE_OOM,
	/* process, space, tid, stack, crash: the fault that it dies of. */
	CHANGE_CRASH,
	/* loss: what was dropped since the previous such change. */
	CHANGE_LOSS,
	/* space, sampler: whether the space's heap is sampled from here on, or why not. */
	CHANGE_SAMPLING,
	/* space, stack, tid, flags, block: a sampled block is live. Address 0: the call failed. */
	CHANGE_BLOCK,
	/* space, block.address. */
	CHANGE_BLOCK_FREE,
	/*
	 * space, stack, tid, block: a large calloc or realloc begins, and ends with the thread's
	 * next CHANGE_BLOCK. It takes over the block at the address, and the pages that it fills.
	 */
	CHANGE_BLOCK_BEGIN,
	/* process, title: what it was seen to have written over its arguments. An exec ends it. */
	CHANGE_TITLE,
	/*
	 * space, range (may be empty), flags (an enum python_hook): Python has this new arena for
	 * small objects. Unless the hook is on, what the earlier arenas hold is unknown too.
	 */
	CHANGE_ARENA,
	/*
	 * space, stack, range, kind: these pages were found in swap, as at an attach. `stack` owns
	 * those that the ledger does not have there. Anonymous ones are part of CHANGE_SWAP's sum.
	 */
	CHANGE_IN_SWAP,
	/*
	 * space, range, same: these anonymous pages, resident or in swap, are the very pages that
	 * lie at that address in that space, through a fork that the trace does not have. With
	 * space 0 they keep their owners, but are shared no longer; the range may have holes. With
	 * space 0 and SAME_AS_UNTRACED nothing changes: a process outside the trace has as many.
	 */
	CHANGE_SAME_PAGES,
	/* figure: one of a cgroup's has a new value. All start at 0. See trace/figures.h. */
	CHANGE_FIGURE,
	/* flags (an enum reading_cause), figure.cgroup: ends the figures that were read together.
	 */
	CHANGE_READING,
	/* space, range: blocks have shown this to be an allocator's. Only a checkpoint has it. */
	CHANGE_HEAP_RANGE,
	/*
	 * flags (an enum gap_cause), gap: nothing is known of that much time, up to now. The
	 * changes that follow at this time bring the ledger up to date, and make nothing resident
	 * anew.
	 */
	CHANGE_GAP,
	CHANGE_TYPE_LIMIT,
};

enum pages_flag {
	PAGES_HUGE = 1 << 0,	  /* came as part of a huge page */
	PAGES_WRITTEN = 1 << 1,	  /* known to be dirty; anonymous pages always are */
	PAGES_LAZY_FREE = 1 << 2, /* given to MADV_FREE */
	PAGES_COPIED = 1 << 3,	  /* by copy-on-write */
	PAGES_BASELINE = 1 << 4,  /* resident before tracing, so not "made resident" */
	PAGES_AUDITED = 1 << 5,	  /* a FILL or DROP that the audit had to correct */
	/*
	 * Not made resident or released now: a FILL or DROP that gives unplaced
	 * pages their address late, and the opposite UNPLACED beside it. The one that lowers the
	 * total comes first, so that no false peak shows. An UNPLACED alone takes back an amount
	 * that did not last.
	 */
	PAGES_SETTLED = 1 << 6,
	/*
	 * A DROP that sends pages to swap, or a FILL that brings them back. They keep their owners,
	 * and stay shared with the same spaces. Any other DROP or FILL ends what is in swap there.
	 */
	PAGES_SWAPPED = 1 << 7,
};

enum gap_cause {
	GAP_THINNED, /* a folder has only the checkpoints, or could not be written */
	GAP_SKIPPED, /* the reader had no use for it */
	GAP_RESTART, /* no recorder ran, and the next one met all processes anew */
};

/* In the flags of CHANGE_TICK, and never stored. See trace_begin_round(). */
#define TICK_ENDS_ROUND 1
#define SAME_AS_UNTRACED 1 /* in the flags of CHANGE_SAME_PAGES */

/* An exit status for a process that left the trace alive, or whose end was lost. */
#define EXIT_UNKNOWN (-1)

struct change {
	enum change_type type;
	enum page_kind kind;
	uint64_t time; /* nanoseconds since CHANGE_READY; never falls */
	uint32_t space, process;
	uint32_t tid; /* 0 if no thread of the trace did it */
	uint32_t stack;
	uint32_t flags;	     /* enum pages_flag */
	uint64_t start, end; /* the range: page-aligned, the end exclusive */
	union {
		struct {
			uint32_t parent;      /* the space that was forked, or 0 */
			uint64_t code_bytes;  /* top's CODE */
			uint64_t stack_limit; /* RLIMIT_STACK */
		} birth;
		struct {
			uint32_t pid;
			uint32_t parent;		/* a process id, or 0 */
			uint32_t comm, command, cgroup; /* string ids */
		} identity;
		struct {
			int32_t status; /* as from wait(), or EXIT_UNKNOWN */
		} exit;
		struct {
			uint32_t name;		/* a string id */
			uint64_t stack_address; /* within its stack; 0 if unknown or unchanged */
		} thread;
		struct {
			uint64_t offset;
			uint32_t flags, file, label, contents;
		} region;
		struct {
			uint64_t to;
		} move;
		struct {
			uint32_t space;
			uint64_t address;
		} same;
		struct {
			int64_t pages;
		} amount;
		struct {
			enum call_name name;
			uint64_t args[6];
			int64_t result; /* -errno for a failure */
			int64_t pages;	/* the change in RSS */
		} call;
		struct {
			uint32_t name; /* a string id */
		} mark;
		struct {
			uint32_t text; /* a string id */
		} title;
		struct {
			int32_t signal, code; /* si_signo and si_code */
			uint64_t address, stack_pointer;
		} crash;
		struct {
			uint64_t events, stacks;
			uint64_t received; /* events that did arrive, for the share */
			uint64_t marks;	   /* those of `events` that were marks past the limit */
		} loss;
		struct {
			uint32_t sampling;  /* enum sampling */
			uint32_t mean;	    /* bytes between samples */
			uint64_t allocated; /* in a checkpoint: the estimate of all blocks so far */
		} sampler;
		struct {
			uint64_t length;
		} gap;
		struct {
			uint64_t address, size;
			uint64_t slack; /* what is usable beyond its size */
		} block;
		struct {
			uint32_t cgroup; /* its path, as a string id; 0 for the machine */
			uint32_t name;	 /* enum figure */
			int64_t value;
		} figure;
	};
};

/* No allocator has such a block, and sums of those that pass stay far from overflow. */
static inline bool block_is_possible(const struct change *change)
{
	return !(change->block.address >> 56 || (change->block.size | change->block.slack) >> 44);
}
