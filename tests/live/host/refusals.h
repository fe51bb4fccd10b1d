/* For tests of what the program turns down. */
#pragma once

#include "harness/live.h"

#define STATUS_RECORDER_FAILED 125

/* It says why in one line, and nothing else. */
static inline void assert_refusal(struct child *child, int status, const char *cause)
{
	const char *message;

	assert_status(child, status);
	message = child_stderr(child);
	assert_true(g_str_has_prefix(message, "rssblame: "));
	assert_contains(message, cause);
	assert_string_equal(strchr(message, '\n'), "\n");
	assert_string_equal(child_stdout(child), "");
}
