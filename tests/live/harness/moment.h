/* A moment is a mark, with what the kernel said about a process that stood still at it. */
#pragma once

#include "channel.h"
#include "child.h"
#include "kernel.h"

/* A workload's claims about one frame, with the bytes that the kernel found in their ranges. */
struct claim {
	enum note_type type;
	const char *frame;
	int64_t claimed, resident;
};

struct moment {
	const char *mark;
	const char *title; /* for messages: the mark, and the workload's scenario */
	pid_t pid;
	struct footprint kernel;
	const char *smaps;
	GArray *claims; /* struct claim */
};

/* Opens the socket that this test's workloads inherit. */
void channel_open(void);

/*
 * Waits until a workload calls hold(), and leaves it holding. NULL if `child`, which is the
 * workload or an ancestor, ends first.
 */
const struct moment *next_hold(struct child *child);
/* The same, for a hold that must come and must be called `mark`. */
const struct moment *await_hold(struct child *child, const char *mark);
/* Lets the holding workload go on. */
void release_hold(void);

/* Runs `rssblame mark` for a process that stands still. */
const struct moment *mark_moment(pid_t pid, const char *mark);
