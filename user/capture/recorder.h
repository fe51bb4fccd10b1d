/* Records a target into a trace. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "capture/errors.h"
#include "capture/probes.h"
#include "capture/status.h"
#include "heap/preload.h"
#include "trace/records.h"

#define RECORDER_MIN_BUFFER (UINT64_C(64) << 10)
#define RECORDER_MAX_BUFFER (UINT64_C(1) << 30)

struct target {
	enum target_kind kind;
	char **command;	    /* TARGET_COMMAND: ends in NULL */
	const char *run_as; /* TARGET_COMMAND: a user's name or number, or NULL */
	GArray *pids;	    /* TARGET_PIDS: pid_t */
	bool no_children;   /* TARGET_PIDS: not the descendants that are running already */
	const char *name;   /* TARGET_COMM, or the path for TARGET_CGROUP */
};

/* The masked command line, PIDs, name or path; empty for TARGET_ALL. The caller frees it. */
char *target_text(const struct target *target);

struct recorder_options {
	struct target target;
	uint64_t duration;    /* nanoseconds; 0 for no limit */
	uint64_t buffer_size; /* 0 for one that suits the machine */
	uint64_t stack_size;  /* 0 for one that grows as needed */
	struct heap_options heap;
	bool takes_censuses;   /* where the target and `heap` call for them */
	struct probes *probes; /* for the one process of TARGET_PIDS; or NULL */
	bool no_wait;	       /* for what the command or the listed processes leave running */
	bool is_unattended;    /* nobody watches, so it wakes less often */
	bool verbose;	       /* show libbpf's and the verifier's messages */
	bool debuginfod;
};

struct recorder_start {
	const char *user;  /* of the command */
	bool takes_stdout; /* the trace does, so the command's goes to stderr */
	uint32_t processes;
};

/* All callbacks are optional. */
struct recorder_observer {
	void *context;
	/* The hooks are live and the baseline is taken. A command starts after this. */
	bool (*ready)(void *context, const struct recorder_start *start, GError **error);
	/* The command, if there is one, runs. */
	bool (*begun)(void *context, GError **error);
	/* A few times a second, and once at the end. */
	void (*progress)(void *context, const struct recorder_status *status);
	/* Once, if descendants (pid_t) outlive the command or the listed processes for a while. */
	void (*waiting)(void *context, const GArray *pids);
};

struct keeper;
struct recorder;

/* Checks the target and loads the tracer, so that most failures come before a file is touched. */
struct recorder *recorder_create(const struct recorder_options *options, GError **error);
void recorder_destroy(struct recorder *recorder);

/* From now on the trace goes to the keeper, and `fd` below is only the file that it writes, or -1.
 */
void recorder_set_keeper(struct recorder *recorder, struct keeper *keeper);

/*
 * Writes a trace to `fd`, a file or a pipe, until the target and its descendants have exited, the
 * duration is over, the disk is nearly full, or SIGINT or SIGTERM arrives with no command alive to
 * take it.
 */
bool recorder_run(struct recorder *recorder, int fd, const struct recorder_observer *observer,
		  GError **error);

/* Waits for a launched command, and gives its status as wait() does. 0 for other targets. */
int recorder_wait(struct recorder *recorder);
