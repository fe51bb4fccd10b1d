/*
 * What a trace holds: a catalog (strings, files, modules, locations, stacks) and a stream of ledger
 * changes in time order. Ids count up from 1 without gaps, and 0 means "none". Enum values are
 * stored in traces.
 */
#pragma once

#include "ledger/change.h"

/* The label of the stack that owns the heap sampler's own pages. */
#define SAMPLER_LABEL "[rssblame sampler]"

enum catalog_type {
	CATALOG_HEADER = 1,
	CATALOG_STRING,
	CATALOG_FILE,
	CATALOG_MODULE,
	CATALOG_LOCATION,
	CATALOG_LINES,
	CATALOG_STACK,
	CATALOG_WALL_TIME,
	CATALOG_CENSUS,
	CATALOG_CENSUS_GROUP,
	CATALOG_SEGMENT,
	CATALOG_TYPE_LIMIT,
};

enum target_kind { TARGET_COMMAND, TARGET_PIDS, TARGET_COMM, TARGET_CGROUP, TARGET_ALL };

struct trace_header {
	enum target_kind target;
	const char *target_text;      /* the command line, PIDs, name or path; empty for -a */
	const char *kernel;	      /* uname -r */
	const char *recorder;	      /* rssblame's version */
	uint64_t wall_time;	      /* nanoseconds since the epoch, at CHANGE_READY */
	const char *argument_lengths; /* "2 2 7": where `target_text` divides; may be empty */
};

/* A mapped file. */
struct trace_file {
	const char *path; /* as in /proc/PID/maps, with " (deleted)" if it was so when mapped */
	uint32_t major, minor;
	uint64_t inode;
};

/* A file of code. */
struct trace_module {
	const char *path;
	const char *build_id;	 /* in hexadecimal; empty if it has none */
	const char *interpreter; /* "Python 3.11" if it holds one; empty or, to the writer, null */
	const char
		*unread; /* why that one's frames are not read: "it is a debug build"; likewise */
};

/* The module of a script's functions. A location in it has one line, and no real address. */
#define PYTHON_MODULE "[python]"
/* The labels in place of its frames that are missing. */
#define PYTHON_UNREAD_LABEL "[unread Python frames]"
#define PYTHON_DEEPER_LABEL "[deeper Python frames]"

/* One function at a location. Several stand at one location where calls were inlined. */
struct trace_line {
	const char *function; /* plain and demangled; empty if unknown */
	const char *file;     /* empty if unknown */
	uint32_t line;
};

/* Why a stack does not reach its thread's start. */
enum cut_cause {
	CUT_NONE, /* it does; or, under STACK_TRUNCATED, the trace does not tell */
	CUT_FRAMES,
	CUT_SIZE,    /* of the copy, which --stack-size can raise */
	CUT_MAXIMUM, /* which it cannot */
	CUT_SWAPPED,
	CUT_NO_RULES, /* for the outermost frame that is left */
	CUT_UNREADABLE,
	CUT_SWITCH,
	CUT_CAUSES,
};

/* A node of the stack tree: a location or a label, called from `parent`. */
struct trace_stack {
	uint32_t parent; /* always a lower id; STACK_NONE for a root */
	uint32_t location;
	uint32_t label; /* a string id, where `location` is 0 */
};
