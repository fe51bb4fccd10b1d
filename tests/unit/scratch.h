/* Tests that build programs, in a temporary directory whose path is their state. */
#pragma once

#include "unit.h"

/* Returns the output of a script that must succeed. */
G_GNUC_PRINTF(2, 3)
static inline char *scratch_shell(const char *directory, const char *format, ...)
{
	va_list arguments;
	char *output;
	int status;

	va_start(arguments, format);
	g_autofree char *script = g_strdup_vprintf(format, arguments);
	const char *command[] = {"/bin/sh", "-ec", script, NULL};

	va_end(arguments);
	assert_true(g_spawn_sync(directory, (char **)command, NULL, 0, NULL, NULL, &output, NULL,
				 &status, NULL));
	assert_int_equal(status, 0);
	return output;
}

static inline int scratch_setup(void **state)
{
	*state = g_dir_make_tmp("rssblame-scratch-XXXXXX", NULL);
	return !*state;
}

static inline int scratch_teardown(void **state)
{
	g_free(scratch_shell("/", "rm -r '%s'", (char *)*state));
	g_free(*state);
	return 0;
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)
