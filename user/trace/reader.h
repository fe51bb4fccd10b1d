/*
 * Reads a trace. Opening it reads the catalog and builds the tables below; cursors then go over the
 * changes. Every string is untrusted, is never NULL, and lives as long as the trace.
 */
#pragma once

#include <glib.h>

#include "trace/census.h"
#include "trace/records.h"

#define TRACE_ERROR g_quark_from_static_string("rssblame-trace-error")
/* Sets a TRACE_ERROR from a format, and is false. */
#define trace_fail(error, ...)                                                                     \
	({                                                                                         \
		g_set_error(error, TRACE_ERROR, 0, __VA_ARGS__);                                   \
		false;                                                                             \
	})

/* A point between two changes. Many can share one time, so compare with instant_compare(). */
struct instant {
	uint64_t position; /* how many changes lie before it */
	uint64_t time;	   /* nanoseconds since the start */
};

/* As strcmp(). An instant may have a later time than the change before it. */
static inline int instant_compare(struct instant a, struct instant b)
{
	if (a.time != b.time)
		return a.time < b.time ? -1 : 1;
	return (a.position > b.position) - (a.position < b.position);
}

typedef struct trace Trace; /* for g_autoptr */

/* Whether the regular file starts as a trace of any version does. A cut one counts. */
bool file_is_trace(int fd);

/*
 * Reads what a file, a pipe or a folder of segments holds now. A cut or damaged trace opens with
 * its intact part.
 */
struct trace *trace_open(const char *path, GError **error);
struct excerpt;
/* The same, but of a folder only a part. */
struct trace *trace_open_excerpt(const char *path, const struct excerpt *excerpt, GError **error);
/* The same for a file at its start. It takes the descriptor over. */
struct trace *trace_open_fd(int fd, const char *name, GError **error);
/*
 * Follows a growing file or a pipe, which stays the caller's. The trace is empty until
 * trace_read_more(), and takes one cursor only, because it forgets the changes that were read.
 */
struct trace *trace_follow(int fd, const char *name);
void trace_close(struct trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_close)

/* Takes in what has arrived, and never waits. The tables grow, and the cursor can go on. */
bool trace_read_more(struct trace *trace, GError **error);

/*
 * For a followed trace whose cursor is at its end. Frees the events, the threads' names, and each
 * process that has exited, unless the set has it or a child of it is left.
 */
void trace_forget(struct trace *trace, GHashTable *kept);

struct trace_summary {
	const char *name; /* the path that was opened */
	struct trace_header header;
	uint32_t version;
	uint64_t file_bytes;
	bool complete;	      /* the recorder closed it */
	bool exhausted;	      /* no more can come: complete, damaged, or the pipe was closed */
	const char *damage;   /* what stopped the reading early; NULL if nothing did */
	struct instant start; /* just after CHANGE_READY */
	struct instant last;  /* after the last change */
	uint64_t lost_events, lost_stacks, received_events;
	uint64_t dropped_marks; /* a part of `lost_events` */
	uint64_t audit_corrected_bytes;
	bool is_folder;
	bool starts_late; /* at a checkpoint, when its recording was under way */
	bool has_sampler; /* a heap was sampled, or was meant to be */
	bool has_figures; /* of a cgroup, or of the machine */
	uint64_t samples;
	uint32_t sample_mean; /* the largest */
};

const struct trace_summary *trace_summary(const struct trace *trace);
/* False for an attach by a release that did not look at what processes shared already. */
bool trace_knows_sharers(const struct trace *trace);

/* ---- The catalog. An id that the trace does not define gives an empty entry. ---- */

struct trace_location {
	uint32_t module;
	uint64_t address;
	/* Innermost first, and at least one. With no symbol, a function is "libfoo.so+0x1a2b". */
	const struct trace_line *lines;
	size_t line_count;
	bool has_symbol;
	/* Of the first few frames of sampled blocks: a location that called it, and whether others
	 * did. */
	bool has_many_callers;
	uint32_t caller;
};

const char *trace_string(const struct trace *trace, uint32_t id);
struct trace_file trace_file(const struct trace *trace, uint32_t id);
struct trace_module trace_module(const struct trace *trace, uint32_t id);
struct trace_location trace_location(const struct trace *trace, uint32_t id);
/* The stacks below STACK_FIRST_FREE have labels too: "[exec]" and so on. */
struct trace_stack trace_stack(const struct trace *trace, uint32_t id);

/* Whether a heap block was allocated there. Such a stack ends at the caller of malloc. */
bool trace_stack_allocates(const struct trace *trace, uint32_t id);

/* For a child of STACK_TRUNCATED: why the stacks through it end there. */
enum cut_cause trace_stack_cut(const struct trace *trace, uint32_t id);

#define TRACE_MAX_STACKS (1U << STACK_BITS)

/* One more than the highest id. A cursor gives no stack at or above it. */
uint32_t trace_stack_limit(const struct trace *trace);
uint32_t trace_location_limit(const struct trace *trace);
/* Of struct census. Their ids and times are as the file has them. */
const GPtrArray *trace_censuses(const struct trace *trace);
/* What follows a path's last slash. */
const char *base_name(const char *path);

/* ---- The tables, each in the order of the trace. Their entries never move. ---- */

/* The processes of one program, or of one interpreter's script, in one cgroup. */
struct trace_service {
	uint32_t id;	  /* counts from 0 */
	const char *name; /* no other has it: "nginx (nginx.service)", "ruby mailer.rb" */
	const char *comm; /* of its first process */
	bool is_ours;	  /* rssblame's own processes */
};

/* A stretch of a process's life with one program, name and cgroup. */
struct trace_identity {
	const struct trace_process *process;
	const struct trace_identity *next;
	enum change_type cause; /* CHANGE_PROCESS_START, _EXEC or _RENAME */
	const char *comm, *command, *cgroup;
	const char *program; /* the executable's path; empty if unknown */
	/* The same from one exec to the next. It may change while a followed trace grows. */
	const struct trace_service *service;
	/* `last` is before the teardown. While the identity lasts, it is the trace's last. */
	struct instant first, last;
	uint64_t samples; /* of its heap */
};

struct trace_process {
	uint32_t id;
	uint32_t pid;
	uint32_t ordinal;		    /* 2 for the second process with this PID */
	const char *pid_text;		    /* "123" or "123#2" */
	const struct trace_process *parent; /* NULL if it is not in the trace */
	const struct trace_identity *first, *latest;
	const char *title; /* the latest that its latest program gave itself; NULL if none */
	bool exited, oom_killed;
	int32_t status; /* as from wait(), or EXIT_UNKNOWN */
};

/* A change worth finding without a pass over the trace. `at` is just after it. */
struct trace_event {
	struct instant at;
	const struct trace_identity *identity; /* of its process then; NULL for none or the shell */
	struct change change;
	bool is_tied; /* a mark, and the next change has the same time */
};

/* Of struct trace_process. */
const GPtrArray *trace_processes(const struct trace *trace);
/* NULL for an unknown id. */
const struct trace_process *trace_process(const struct trace *trace, uint32_t id);
/* Of struct trace_event. `type` is CHANGE_MARK, CHANGE_OOM, CHANGE_CRASH or CHANGE_LOSS. */
const GPtrArray *trace_events(const struct trace *trace, enum change_type type);
/* A stretch of which nothing is known. Within it, the ledger stays as it was at `from`. */
struct trace_gap {
	uint64_t from, to;
	enum gap_cause cause;
};

/* Of struct trace_gap. */
const GArray *trace_gaps(const struct trace *trace);
/* The last gap that lies at least partly between two times, or NULL. */
const struct trace_gap *trace_last_gap(const struct trace *trace, uint64_t from, uint64_t to);
/* The last name of a thread of this process or of an ancestor; NULL if it never had one. */
const char *trace_thread_name(const struct trace *trace, const struct trace_process *process,
			      uint32_t tid);

/* ---- The changes. ---- */

struct trace_cursor;

/* Starts at the first change. To rewind, create another. */
struct trace_cursor *trace_cursor_create(struct trace *trace);
void trace_cursor_destroy(struct trace_cursor *cursor);

/* The next change, valid until the next call. NULL at the end, and with `error` on a failure. */
const struct change *trace_cursor_next(struct trace_cursor *cursor, GError **error);

/* The bytes of intact records that this process has read of any trace. Safe in a signal handler. */
uint64_t trace_bytes_read(void);
