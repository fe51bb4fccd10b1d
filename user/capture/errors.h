/* The recorder's errors. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define RECORDER_ERROR g_quark_from_static_string("rssblame-recorder-error")

/* The codes are the exit statuses. */
enum recorder_error {
	RECORDER_ERROR_INTERRUPTED, /* the command's own */
	RECORDER_ERROR_FAILED = 125,
	RECORDER_ERROR_NOT_EXECUTABLE = 126,
	RECORDER_ERROR_NOT_FOUND = 127,
};

/* Sets a RECORDER_ERROR_FAILED from a format, and is false. */
#define recorder_fail(error, ...)                                                                  \
	({                                                                                         \
		g_set_error(error, RECORDER_ERROR, RECORDER_ERROR_FAILED, __VA_ARGS__);            \
		false;                                                                             \
	})
