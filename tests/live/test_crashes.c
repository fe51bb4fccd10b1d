/* The text report says why the address that a process died of was bad. */
#include <signal.h>

#include "harness/live.h"

/* The report has to match `pattern`, in which "." also matches a line's end. */
static void assert_explained(const char *scenario, int signal, const char *pattern)
{
	struct recording *recording = record("-- %s %s", workload_path("crashes"), scenario);
	const char *report;

	assert_status(recording->recorder, 128 + signal);
	report = rssblame("report %s", recording->trace);
	if (!g_regex_match_simple(pattern, report, G_REGEX_DOTALL, 0))
		live_fail("the report does not match '%s':\n%s", pattern, report);
}

#define CRASH_TEST(scenario, signal, pattern)                                                      \
	static void crash_##scenario(void **state G_GNUC_UNUSED)                                   \
	{                                                                                          \
		assert_explained(#scenario, signal, "died of " #signal ".*" pattern);              \
	}

CRASH_TEST(null_pointer, SIGSEGV, "address 0x10.*never mapped.*null pointer.*use_buffer")
CRASH_TEST(wild_pointer, SIGSEGV, "address 0x123456789000.*never mapped\\.")
CRASH_TEST(non_canonical_pointer, SIGSEGV, "gives no address.*use_buffer")
CRASH_TEST(unmapped, SIGSEGV, "unmapped by +drop_buffer.* mapped by +aligned_area")
CRASH_TEST(unmapped_before_fork, SIGSEGV, "unmapped by +drop_buffer")
CRASH_TEST(moved, SIGSEGV, "mremap moved it.*moved by +relocate_buffer")
CRASH_TEST(sealed, SIGSEGV, "protected as r--.*protected by +seal_buffer")
CRASH_TEST(read_only, SIGSEGV, "mapped as r--.*mapped by +map_file")
CRASH_TEST(short_file, SIGBUS, "offset 4096 of .*data-.*past the end of the file")
CRASH_TEST(main_overflow, SIGSEGV, "stack overflow.* 2\\.0 MiB.*crashed in +recurse")
CRASH_TEST(thread_overflow, SIGSEGV, "stack overflow.* 256 KiB.*mapped by +thread_overflow")

LIVE_MAIN(LIVE_TEST(crash_null_pointer), LIVE_TEST(crash_wild_pointer),
	  LIVE_TEST(crash_non_canonical_pointer), LIVE_TEST(crash_unmapped),
	  LIVE_TEST(crash_unmapped_before_fork), LIVE_TEST(crash_moved), LIVE_TEST(crash_sealed),
	  LIVE_TEST(crash_read_only), LIVE_TEST(crash_short_file), LIVE_TEST(crash_main_overflow),
	  LIVE_TEST(crash_thread_overflow))
