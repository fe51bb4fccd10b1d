/* `history`, `timeline` and `maps --owners` on real recordings. */
#include "harness/live.h"

/* Fails unless lines of `output` match the patterns, in this order. The list ends in NULL. */
static void assert_lines(const char *output, const char *const *patterns)
{
	char **line = keep(g_strsplit(output, "\n", -1), (GDestroyNotify)g_strfreev);

	for (; *patterns; patterns++, line++) {
		while (*line && !g_regex_match_simple(*patterns, *line, 0, 0))
			line++;
		if (!*line)
			live_fail("no further line matches '%s':\n%s", *patterns, output);
	}
}

#define ASSERT_LINES(output, ...) assert_lines(output, (const char *const[]){__VA_ARGS__, NULL})

/* The word after `label` in what the workload printed. */
static const char *printed(const struct recording *recording, const char *label)
{
	const char *found = strstr(child_stdout(recording->recorder), text("%s ", label));

	assert_non_null(found);
	found += strlen(label) + 1;
	return text("%.*s", (int)strcspn(found, "\n"), found);
}

static void history_tells_the_life_of_an_address(void **state G_GNUC_UNUSED)
{
	struct recording *recording = record_scenario("layouts", "life");
	uint64_t start = g_ascii_strtoull(printed(recording, "start"), NULL, 16);
	uint64_t to = g_ascii_strtoull(printed(recording, "to"), NULL, 16);

	ASSERT_LINES(
		rssblame("history %s --from @born --addr %#" PRIx64, recording->trace, start + 5),
		" 0  mapped +mmap\\(NULL, 1048576, PROT_READ\\|PROT_WRITE, .* <- map_plain ",
		"K  touched +fault .* <- write_pages ",
		" 0  protected +mprotect\\(.*, PROT_READ\\) = 0 .* <- protect_buffer ",
		text(" 0  moved +mremap\\(.* is now %#" PRIx64 "\\) .* <- move_buffer ", to + 5),
		"-512K  released +madvise\\(.*, MADV_DONTNEED\\) = 0 .* <- discard_buffer ",
		"-512K  unmapped +munmap\\(.* <- unmap_buffer ", "mark @dead");
}

static void history_folds_a_run_of_faults(void **state G_GNUC_UNUSED)
{
	struct recording *recording = record_scenario("layouts", "life");

	ASSERT_LINES(rssblame("history %s --from @born --to @dead --stacks", recording->trace),
		     "\\+1024K  fault 0x\\w+-0x\\w+ 256 anon pages in \\[anon\\]", "> write_pages ",
		     "> fill_most ", "> life ", "> main ", "mprotect\\(");
}

static int64_t sum_of_rss_changes(const char *json)
{
	static const char key[] = "\"rss_change_bytes\": ";
	int64_t sum = 0;

	while ((json = strstr(json, key)))
		sum += g_ascii_strtoll(json += strlen(key), NULL, 10);
	return sum;
}

static void history_adds_up_to_the_change_in_rss(void **state G_GNUC_UNUSED)
{
	struct recording *recording = record_scenario("layouts", "every_kind");
	const struct moment *first = recording_moment(recording, "first");
	const struct moment *second = recording_moment(recording, "second");

	assert_bytes("the changes up to a mark",
		     sum_of_rss_changes(
			     rssblame("history %s --format json --to @first", recording->trace)),
		     first->kernel.resident);
	assert_bytes(
		"the changes between marks",
		sum_of_rss_changes(rssblame("history %s --format json --from @first --to @second",
					    recording->trace)),
		second->kernel.resident - first->kernel.resident);
	assert_bytes("the changes of two whole lives",
		     sum_of_rss_changes(rssblame("history %s --format json", recording->trace)), 0);
}

/* The columns of timeline's CSV from rss_bytes to shr_bytes, as the kernel has them. */
static const char *kernel_row(const struct moment *moment)
{
	char **statm = keep(g_strsplit(read_file(text("/proc/%d/statm", moment->pid)), " ", -1),
			    (GDestroyNotify)g_strfreev);
	enum { SIZE = 0, TEXT = 3, DATA = 5 };
	struct footprint rss = moment->kernel;

	/* statm's resident and shared pages are approximate on some kernels. */
	return text(",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",0,%" PRIu64 ",%" PRIu64
		    ",%" PRIu64 ",%" PRId64 ",\\d+,1,mark,%s$",
		    rss.resident, rss.anon, rss.resident - rss.anon - rss.shmem, rss.shmem,
		    PAGE * g_ascii_strtoull(statm[SIZE], NULL, 10),
		    PAGE * g_ascii_strtoull(statm[DATA], NULL, 10),
		    PAGE * g_ascii_strtoull(statm[TEXT], NULL, 10), rss.resident - rss.anon,
		    moment->mark);
}

static void assert_timeline_equals_statm(struct recording *recording, struct child *workload)
{
	struct {
		pid_t pid;
		const char *row;
	} expected[3];
	size_t count = 0;

	for (const struct moment *moment; (moment = next_hold(workload)); release_hold()) {
		assert_in_range(count, 0, G_N_ELEMENTS(expected) - 1);
		expected[count].pid = moment->pid;
		expected[count++].row = kernel_row(moment);
	}
	assert_status(recording->recorder, 0);
	assert_int_not_equal(count, 0);
	for (size_t i = 0; i < count; i++)
		ASSERT_LINES(rssblame("timeline %s --pid %d --format csv", recording->trace,
				      expected[i].pid),
			     expected[i].row);
}

static void timeline_equals_statm(void **state G_GNUC_UNUSED)
{
	struct recording *recording = record("-- %s every_kind", workload_path("layouts"));

	assert_timeline_equals_statm(recording, recording->recorder);
}

static void timeline_equals_statm_after_attaching(void **state G_GNUC_UNUSED)
{
	struct child *workload = start("%s every_kind", workload_path("layouts"));
	struct recording *recording;

	await_hold(workload, "first");
	recording = record("-p %d", child_pid(workload));
	release_hold();
	assert_timeline_equals_statm(recording, workload);
}

static void maps_names_owners_stacks_and_arenas(void **state G_GNUC_UNUSED)
{
	struct recording *recording = record_scenario("layouts", "owners");
	const char *maps = rssblame("maps %s -x --owners --at @threaded", recording->trace);
	const char *tid = printed(recording, "tid");
	uint64_t arena = g_ascii_strtoull(printed(recording, "block"), NULL, 16) & ~(64 * MIB - 1);

	ASSERT_LINES(maps, text("^%s +4096 +4096 +4096 rw--- .* aligned_area .* 100%% write_pages ",
				printed(recording, "buffer")));
	ASSERT_LINES(maps, text("^%016" PRIx64 " .* rw--- +\\[ malloc arena \\]", arena),
		     " ----- +\\[ malloc arena \\]");
	ASSERT_LINES(maps, text(" ----- +\\[ stack guard %s \\]", tid),
		     text(" rw--- +\\[ thread stack %s helper \\] .* owners ", tid));
	if (strstr(child_stdout(recording->recorder), "named"))
		ASSERT_LINES(maps, " 1024 .*\\[anon:my-cache\\]");
}

LIVE_MAIN(LIVE_TEST(history_tells_the_life_of_an_address), LIVE_TEST(history_folds_a_run_of_faults),
	  LIVE_TEST(history_adds_up_to_the_change_in_rss), LIVE_TEST(timeline_equals_statm),
	  LIVE_TEST(timeline_equals_statm_after_attaching),
	  LIVE_TEST(maps_names_owners_stacks_and_arenas))
