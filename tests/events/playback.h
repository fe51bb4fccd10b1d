/* Plays an event log through the collector, the resolver and the trace writer, without BPF. */
#pragma once

#include "capture/status.h"
#include "log.h"

struct playback {
	const GPtrArray *entries; /* from log_parse() */
	const char *comm;	  /* as for --comm, or NULL */
	GString *requests;	  /* if set, gets a line for each audit, recount and process list */
	struct recorder_status status; /* at the end */
};

/* Writes a trace to `fd`. Each stack in it is one frame, "stack_N", after its id in the log. */
bool playback_run(struct playback *playback, int fd, GError **error);
