/* What lets `record` be left running: --keep, --save-over and --listen. */
#pragma once

#include <argp.h>

#include "capture/recorder.h"

struct keeping_options {
	uint64_t size, save_over; /* 0 for none */
	const char *listen;
};

/* A child for a command's argp, whose input is those options, all zeros. */
extern const struct argp keeping_argp;

/* Without any of the options it does nothing. */
struct keeping;

/* It may fork, so create it before the recorder. */
struct keeping *keeping_create(const struct keeping_options *chosen, GError **error);
/* After recorder_run(). It waits for the saves that are under way. */
void keeping_destroy(struct keeping *keeping);

/* Before recorder_run(). The trace goes to `fd`, or with a size to the folder at `path`. */
bool keeping_start(struct keeping *keeping, struct recorder *recorder, const char *path, int fd,
		   GError **error);
/* Once the baseline is taken. */
void keeping_serve(struct keeping *keeping, bool quiet);
void keeping_note_status(struct keeping *keeping, const struct recorder_status *status);
