/* The recorder's errors. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define RECORDER_ERROR recorder_error_quark()

/* The codes are the exit statuses. */
enum recorder_error {
	RECORDER_ERROR_INTERRUPTED, /* the command's own */
	RECORDER_ERROR_FAILED = 125,
	RECORDER_ERROR_NOT_EXECUTABLE = 126,
	RECORDER_ERROR_NOT_FOUND = 127,
};

GQuark recorder_error_quark(void);

/* Sets a RECORDER_ERROR_FAILED, and returns false. */
bool recorder_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
