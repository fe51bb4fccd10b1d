/* The text report says why the address that a process died of was bad. */
#include "harness/live.h"

/* The scenario's report has to match the pattern, in which "." also matches a line's end. */
static const struct {
	const char *scenario, *pattern;
} crashes[] = {
	{"null_pointer", "SIGSEGV.*address 0x10.*never mapped.*null pointer.*use_buffer"},
	{"wild_pointer", "SIGSEGV.*address 0x123456789000.*never mapped\\."},
	{"non_canonical_pointer", "SIGSEGV.*gives no address.*use_buffer"},
	{"unmapped", "SIGSEGV.*unmapped by +drop_buffer.* mapped by +aligned_area"},
	{"unmapped_before_fork", "SIGSEGV.*unmapped by +drop_buffer"},
	{"moved", "SIGSEGV.*mremap moved it.*moved by +relocate_buffer"},
	{"sealed", "SIGSEGV.*protected as r--.*protected by +seal_buffer"},
	{"read_only", "SIGSEGV.*mapped as r--.*mapped by +map_file"},
	{"short_file", "SIGBUS.*offset 4096 of .*data-.*past the end of the file"},
	{"main_overflow", "SIGSEGV.*stack overflow.* 2\\.0 MiB.*crashed in +recurse"},
	{"thread_overflow", "SIGSEGV.*stack overflow.* 256 KiB.*mapped by +thread_overflow"},
};

/* One recording holds them all. Each runs under a name of its own, for --comm to select. */
static void crashes_are_explained(void **state G_GNUC_UNUSED)
{
	g_autoptr(GString) script = g_string_new(NULL);
	struct recording *recording;

	for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++) {
		assert_int_equal(symlink(workload_path("crashes"), text("crash%zu", i)), 0);
		g_string_append_printf(script, "./crash%zu %s; ", i, crashes[i].scenario);
	}
	/* Each page of an overflow sends a snapshot. All fit, whenever the recorder gets its turn.
	 */
	recording = record("--buffer 128M -- sh -c '%s true'", script->str);
	recording_finish(recording);
	for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++) {
		const char *report = rssblame("report %s --comm crash%zu", recording->trace, i);

		if (!g_regex_match_simple(text("died of %s", crashes[i].pattern), report,
					  G_REGEX_DOTALL, 0))
			live_fail("%s: no '%s' in:\n%s", crashes[i].scenario, crashes[i].pattern,
				  report);
	}
}

LIVE_MAIN(LIVE_TEST(crashes_are_explained))
