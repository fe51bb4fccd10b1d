/* TARGET and the recorder's options on the command line, for `record` and `top`. */
#pragma once

#include <argp.h>

#include "capture/recorder.h"

/*
 * A child for a command's argp, whose input is a struct recorder_options of all zeros. Parse with
 * ARGP_IN_ORDER, so that CMD keeps its own options.
 */
extern const struct argp target_argp;

/* Prints an error of the recorder, and returns the exit status for it. */
int recorder_failure_status(const GError *error);
/* The exit status that a shell gives for a status from wait(). */
int shell_status(int status);
