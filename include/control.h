/* What the collector and the BPF programs tell each other outside the ring. */
#pragma once

#include "events.h"

#define MAX_SPACES 32768
#define MAX_RUNS 4096
#define MAX_TARGET_PIDS 4096
#define MAX_VDSO_BYTES 16384

enum filter { FILTER_COMMAND, FILTER_PIDS, FILTER_COMM, FILTER_CGROUP, FILTER_ALL };

#define MAX_PROBED_SIZES 24

/* The requests to an allocator that get a block of `size` bytes. */
struct probed_size {
	__u64 allocator; /* as in the probe's cookie */
	__u64 least, size;
};

/* The cookie of a probe on an allocator's function. */
union probe_cookie {
	struct {
		__u8 allocator;
		__u8 size_argument; /* counts from 0 */
		__u8 has_count;	    /* in the argument before that one */
		__u8 needs_block;   /* with none in its first argument, it calls malloc */
	};
	__u64 value;
};

struct tracer_settings {
	__u32 filter; /* enum filter */
	__u32 cpu_count;
	__u32 stack_size, stack_limit;		 /* of a copy: as a rule, and when it grows */
	__u32 ring_size, max_spaces, memo_nodes; /* powers of two */
	__u64 hears_samplers;
	__u64 cgroup;
	__u64 comm[COMM_BYTES / sizeof(__u64)];
	struct probed_size probed[MAX_PROBED_SIZES]; /* any that are unused come last */
};

/* The values of the table of PIDs. */
enum pid_role {
	PID_ALONE,
	PID_WITH_DESCENDANTS,
	PID_ABOVE_RECORDER, /* at any remove: it waits for the recorder, so is no target */
};

/* Each way to lose something has its counter. */
enum loss {
	LOSS_RING_FULL,
	LOSS_NO_SPACE_SLOT,
	LOSS_NO_THREAD_STATE,
	LOSS_FAULT_END,
	LOSS_SNAPSHOT,
	LOSS_COUNT,
};

/*
 * The length of a FAULT_RUN, which grows until the collector takes it and leaves 0. The upper half
 * is a serial number, so that a thread can tell its own run from a later one.
 */
struct run_length {
	__u64 state;
	__u64 rest_of_cache_line[7];
};

enum scan_option {
	SCAN_REGIONS = 1 << 0,
	SCAN_GAPS = 1 << 1,
	SCAN_ANON_PAGES = 1 << 2, /* of regions without a file */
	SCAN_FILE_PAGES = 1 << 3,
	SCAN_PAGES = SCAN_ANON_PAGES | SCAN_FILE_PAGES,
	SCAN_EVERYTHING = SCAN_REGIONS | SCAN_GAPS | SCAN_PAGES,
	SCAN_NAMES = 1 << 4, /* alone, and for one table: an EVENT_NAMES instead of a scan */
};

/* One slice of an audit. The program moves `start` up to where it stopped. */
struct audit_request {
	__u64 mm;
	__u64 start, end; /* empty for a recount alone */
	__u32 space;
	__u32 options; /* enum scan_option */
};

enum audit_outcome { AUDIT_GONE, AUDIT_DONE, AUDIT_NO_ROOM };

/* Asks for a process's first argument, as it is now. */
struct title_request {
	__u64 mm;
	__u32 space, pid;
};
