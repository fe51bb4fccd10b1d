/* What the heap sampler, a library inside a traced process, and the recorder tell each other. */
#pragma once

#include <linux/types.h>

#define SAMPLER_FILE "librssblame.so"
#define SAMPLER_DEFAULT_MEAN (128 << 10)
#define SAMPLER_MAX_MEAN (1 << 30)
/* A block of this many mean distances is always sampled, and stands for itself alone. */
#define SAMPLER_EXACT_FACTOR 4
#define SAMPLER_LEVELS 8

/* Whether a process is sampled, or why not. The values are stored in traces. */
enum sampling {
	SAMPLING_NONE,
	SAMPLING_ON,
	SAMPLING_LOST,	      /* events were lost, and its blocks have not been listed again yet */
	SAMPLING_FULL,	      /* the sampler's table could not grow */
	SAMPLING_UNAVAILABLE, /* no uprobes, or no folder from which it may load the library */
	SAMPLING_STATIC,
	SAMPLING_FOREIGN, /* for another word size, processor or C library */
	SAMPLING_PRIVILEGED,
	SAMPLING_INSTRUMENTED, /* by a sanitizer or Valgrind */
	SAMPLING_UNSURE,       /* any other doubt that it would be harmless */
	SAMPLING_COUNT,
};

/* Whether the sampler sees Python's small objects, or why not. The values are stored in traces. */
enum python_hook {
	HOOK_NONE,
	HOOK_ON,
	HOOK_REMOVED, /* another allocator took its place */
	HOOK_UNKNOWN_VERSION,
	HOOK_NO_PYMALLOC, /* as in a free-threaded build */
	HOOK_STATISTICS,  /* PYTHONMALLOCSTATS is set, and would print nothing under a hook */
	HOOK_COUNT,
};

/* The first argument of the probed function, with the other three. */
enum sampler_report {
	/* enum sampling, mean. */
	SAMPLER_STATE,
	/* enum sampling: why the program that this thread is about to exec gets no sampler. */
	SAMPLER_REFUSAL,
	/* address, size, usable size. It is in the table already. Address 0: the call failed. */
	SAMPLER_BLOCK,
	/* address. It has left the table, and the allocator does not have it back yet. */
	SAMPLER_FREE,
	/*
	 * address, size: a calloc or realloc of an exact size begins, which may fill pages before
	 * it returns. A SAMPLER_BLOCK always follows. It does SAMPLER_FREE's job for the old block,
	 * if it names one.
	 */
	SAMPLER_BEGIN,
	/* address, size, enum python_hook: see CHANGE_ARENA. */
	SAMPLER_ARENA,
};

/* A sampled block that is live. It never moves to another entry. */
struct sampler_entry {
	__u64 address;		     /* 0 in a free entry */
	__u64 size : 44, slack : 20; /* as asked for, and how much more is usable */
};

/* The recorder reads this after an attach and after a loss. */
struct sampler_state {
	__u16 listeners; /* the uprobe's semaphore, which the kernel counts */
	__u16 sampling;	 /* enum sampling */
	__u32 mean;
	struct {
		__u64 entries, count; /* an array of struct sampler_entry; 0 until it is needed */
	} levels[SAMPLER_LEVELS];
};

#define SAMPLER_NOTE_NAME "rssblame"
#define SAMPLER_NOTE_TYPE 1 /* changes with any of the above */

/* An ELF note in the library's first page. Each member is a distance from its own address. */
struct sampler_note {
	__s32 probe, state;
};
