/*
 * Runs the recorder for `top` in a child process, on a terminal of its own, so that neither it nor
 * a command that it launches can draw over the screen or take its keys.
 */
#pragma once

#include "capture/recorder.h"

typedef struct top_recorder {
	pid_t pid;     /* also the process group, which a launched command starts in */
	int trace_fd;  /* a pipe, closed at the other end when the recording is over */
	int output_fd; /* what the child and the command write to their terminal */
	int signal_fd; /* the signals that would end this process, and SIGCHLD */
	bool has_command;
	GString *output;	 /* the latest of what came from `output_fd` */
	uint64_t dropped_output; /* bytes that came before that */
} TopRecorder;

struct top_recorder *top_recorder_create(const struct recorder_options *options, GError **error);
void top_recorder_destroy(struct top_recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TopRecorder, top_recorder_destroy)

/* Neither waits. The second tells whether a signal asked this process to end. */
void top_recorder_read_output(struct top_recorder *recorder);
bool top_recorder_read_signals(const struct top_recorder *recorder);

/*
 * Passes the output on to `terminal` until the child exits, and gives its status as a shell would.
 * With `stop`, or at a signal, it asks the recorder and the command to end.
 */
int top_recorder_finish(struct top_recorder *recorder, int terminal, bool stop);
