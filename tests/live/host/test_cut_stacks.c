/* Deep stacks and fibers are whole, and a stack that is cut all the same says why. */
#include "stack_checks.h"

#define CC "gcc -O2 -g -fno-optimize-sibling-calls -pthread"
#define FRAME_POINTERS "-fno-asynchronous-unwind-tables -fno-omit-frame-pointer"
#define REPORT "--metric faulted --kind anon"
#define FILLS 3 /* in deep.c: from main, from a signal handler and in a thread */

static struct recording *record_deep(const char *options, const char *arguments)
{
	if (access("deep", F_OK) != 0)
		output_of(CC " %s -o deep", source("deep.c"));
	return record("%s -- ./deep %s", options, arguments);
}

static int64_t json_figure(const struct recording *recording, const char *query)
{
	write_file("report.json", rssblame("report %s " REPORT " --format json", recording->trace));
	return g_ascii_strtoll(output_of("jq '[%s] | add // 0' report.json", query), NULL, 10);
}

/* Returns the text report. */
static const char *assert_cause(struct recording *recording, const char *cause, int64_t at_least)
{
	int64_t cut = folded_through(touched_in(recording), "[truncated]");
	int64_t bytes = json_figure(recording,
				    text(".truncated[] | select(.cause == \"%s\").bytes", cause));

	assert_in_range(bytes, at_least, cut);
	assert_bytes("all causes", json_figure(recording, ".truncated[].bytes"), cut);
	assert_bytes("their rows",
		     json_figure(recording,
				 text(".stacks[] | select(.truncated == \"%s\").bytes", cause)),
		     bytes);
	return rssblame("report %s " REPORT, recording->trace);
}

TEST(the_default_copy_grows_from_the_first_event_on)
{
	static const int depths[] = {20, 200};

	for (size_t i = 0; i < G_N_ELEMENTS(depths); i++) {
		const char *lines = touched_in(record_deep("--buffer 256M", text("%d", depths[i])));
		const char *frames = "";

		for (int depth = 0; depth < depths[i]; depth++)
			frames = text("%s;descend", frames);
		assert_whole_stacks(lines, text("main%s;fill", frames), TOUCHED);
		assert_whole_stacks(lines, text("main%s;interrupted;*;handler;fill", frames),
				    TOUCHED);
		assert_whole_stacks(lines, text("in_thread%s;fill", frames), TOUCHED);
		assert_bytes("truncated stacks", folded_through(lines, "[truncated]"), 0);
	}
}

TEST(an_explicit_size_is_kept_and_named_as_the_cause)
{
	assert_contains(
		assert_cause(record_deep("--stack-size 64K", "30"), "size", FILLS * TOUCHED),
		"--stack-size 1M");
}

TEST(no_option_is_advised_past_the_limits)
{
	const char *report = assert_cause(record_deep("", "40 65536"), "maximum_size", 2 * TOUCHED);

	assert_contains(report, "more than 1 MiB of stack");
	assert_null(strstr(report, "--stack-size"));
	report = assert_cause(record_deep("--buffer 256M", "1500 16"), "frames", FILLS * TOUCHED);
	assert_contains(report, "1,024 frames");
	assert_null(strstr(report, "--stack-size"));
}

static void assert_fibers_are_whole(const char *options)
{
	static const char *const entries[] = {"with_null_return", "with_planted_return",
					      "from_calling_start", "from_jumping_start",
					      "on_the_heap"};

	output_of(CC " %s %s -o fibers", options, source("fibers.c"));

	struct recording *recording = record_command("./fibers");
	const char *lines = touched_in(recording);

	for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
		assert_whole_stacks(lines, text("%s;fill", entries[i]), TOUCHED);
	/* A null frame pointer there is no start, in a fiber or on the thread's own stack. */
	assert_bytes("the gaps", folded_through(lines, "[truncated];call_opaquely;fill"),
		     2 * TOUCHED);
	assert_contains(assert_cause(recording, "no_rules", 2 * TOUCHED), "ends in fibers, which");
}

TEST(fibers_with_only_frame_pointers)
{
	assert_fibers_are_whole(FRAME_POINTERS);
}

TEST(makecontext_with_only_frame_pointers)
{
	output_of(CC " " FRAME_POINTERS " %s -o coroutine", source("coroutine.c"));
	assert_whole_stacks(stacks_of("./coroutine"), "resumed;fill", TOUCHED);
}

TEST(fibers_with_unwind_rules)
{
	assert_fibers_are_whole("");
}

LIVE_MAIN()
