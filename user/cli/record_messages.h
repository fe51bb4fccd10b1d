/* What a recording says on stderr, in the order in which it does. */
#pragma once

#include "capture/recorder.h"

/* Start with all zeros. */
struct record_messages {
	bool quiet;
	bool shows_status; /* on a terminal that no command is using */
	struct recorder_status status;
};

void say_recording(struct record_messages *messages, const struct recorder_options *options,
		   const struct recorder_start *start, const char *path);
void say_if_no_match(const struct target *target, const struct recorder_start *start);
void say_status(struct record_messages *messages, const struct recorder_status *status);
void say_waiting(const struct record_messages *messages, const GArray *pids);
void say_losses(const struct record_messages *messages);
void say_recorded(const struct record_messages *messages, const char *trace);
void say_reported(const struct record_messages *messages, const char *trace, const char *report);
