/* Records a target into a trace. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "capture/errors.h"
#include "trace/records.h"

#define RECORDER_DEFAULT_BUFFER (UINT64_C(64) << 20)
#define RECORDER_MIN_BUFFER (UINT64_C(64) << 10)
#define RECORDER_MAX_BUFFER (UINT64_C(1) << 30)
#define RECORDER_DEFAULT_STACK_SIZE (UINT64_C(64) << 10)
#define RECORDER_MAX_STACK_SIZE (UINT64_C(1) << 20)

struct target {
	enum target_kind kind;
	char **command;	    /* TARGET_COMMAND: ends in NULL */
	const char *run_as; /* TARGET_COMMAND: a user's name or number, or NULL */
	GArray *pids;	    /* TARGET_PIDS: pid_t */
	const char *name;   /* TARGET_COMM, or the path for TARGET_CGROUP */
};

/* The command line, PIDs, name or path; empty for TARGET_ALL. The caller frees it. */
char *target_text(const struct target *target);

struct recorder_options {
	struct target target;
	uint64_t duration; /* nanoseconds; 0 for no limit */
	uint64_t buffer_size, stack_size;
	bool verbose; /* show libbpf's and the verifier's messages */
	bool debuginfod;
};

struct recorder_status {
	uint64_t elapsed; /* nanoseconds */
	uint32_t processes;
	uint64_t events, resident_bytes, lost_events, lost_stacks, dropped_marks;
};

/* Both callbacks are optional. */
struct recorder_observer {
	void *context;
	/* The hooks are live and the baseline is taken. A command starts after this. */
	void (*ready)(void *context);
	/* A few times a second, and once at the end. */
	void (*progress)(void *context, const struct recorder_status *status);
};

struct recorder;

/* Checks the target and loads the tracer, so that most failures come before a file is touched. */
struct recorder *recorder_create(const struct recorder_options *options, GError **error);
void recorder_destroy(struct recorder *recorder);

/*
 * Writes a trace to `fd`, a file or a pipe, until the target has exited, the duration is over, or
 * SIGINT or SIGTERM arrives.
 */
bool recorder_run(struct recorder *recorder, int fd, const struct recorder_observer *observer,
		  GError **error);

/* Waits for a launched command, and gives its exit status as a shell would. 0 for other targets. */
int recorder_exit_status(struct recorder *recorder);
