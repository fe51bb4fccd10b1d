/*
 * The harness of the live tests. A helper that cannot do its job fails the test. Whatever one
 * returns or starts belongs to the running test, and is freed or killed when that ends.
 */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>
#include <glib.h>

#include "channel.h"
#include "child.h"
#include "kernel.h"
#include "machine.h"
#include "moment.h"
#include "recording.h"
#include "scenarios.h"
#include "terminal.h"

#define LIVE_TEST(name) cmocka_unit_test_setup_teardown(name, live_setup, live_teardown)

/* Defines a test. Tests run in the order of their file. */
#define TEST(name)                                                                                 \
	static void name(void **state);                                                            \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		live_register((struct CMUnitTest)LIVE_TEST(name));                                 \
	}                                                                                          \
	static void name(void **state G_GNUC_UNUSED)

/* Defines main(), which runs the file's TEST()s and then any LIVE_TEST()s that it is given. */
#define LIVE_MAIN(...)                                                                             \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		const struct CMUnitTest tests[] = {{0}, __VA_ARGS__};                              \
                                                                                                   \
		for (size_t i = 1; i < G_N_ELEMENTS(tests); i++)                                   \
			live_register(tests[i]);                                                   \
		return live_run(argc, argv);                                                       \
	}

/* Polls until `condition` holds, and fails the test if it never does. */
#define AWAIT(condition)                                                                           \
	for (int64_t deadline = live_deadline(); !(condition);)                                    \
	live_pause(deadline, #condition)

/*
 * Runs the tests whose names match the glob in argv[1], or all, but for those that $LIVE_LEAVE_OUT
 * names. Outside a guest they run in PID and mount namespaces of their own, so that no recorder
 * sees anything but what they start.
 */
int live_run(int argc, char **argv);
void live_register(struct CMUnitTest test);
/* A test runs in an empty working directory of its own. */
int live_setup(void **state);
int live_teardown(void **state);

/* Whether this is a QEMU guest, where a test may change the whole machine. */
bool in_guest(void);
/* Whether this is `make test-long`, where a test may repeat itself or do more of the same. */
bool long_run(void);
/* $LIVE_SEED, or 1, for all that a test leaves to chance. Prints it. */
uint32_t live_seed(void);
/* The absolute path of the program under test: $RSSBLAME, or the one built beside the tests. */
const char *rssblame_path(void);
/* The absolute path of the program built from tests/live/workloads/NAME.c. */
const char *workload_path(const char *name);

/* Hands `data` to the running test, which calls destroy(data) at its end, the newest first. */
void *keep(void *data, GDestroyNotify destroy);
const char *text(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *read_file(const char *path);
/* Writes in place, so it also sets files in /proc and /sys. */
void write_file(const char *path, const char *contents);

_Noreturn void live_fail(const char *format, ...) G_GNUC_PRINTF(1, 2);
void assert_contains(const char *haystack, const char *needle);
/* Fails with both figures and their distance in pages. */
void assert_bytes(const char *what, int64_t reported, int64_t expected);

int64_t live_deadline(void);
void live_pause(int64_t deadline, const char *awaited);

/* Formats the variable arguments after `format` into a string that the test owns. */
#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		char *formatted = g_strdup_vprintf(format, arguments);                             \
		va_end(arguments);                                                                 \
		(const char *)keep(formatted, g_free);                                             \
	})
