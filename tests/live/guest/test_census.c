/* On every kernel, a census leaves swap alone, and probes find the callers. */
#include "harness/live.h"

#define BLOCKS 2048

static int64_t figure(const char *json, const char *key)
{
	const char *at = strstr(json, text("\"%s\": ", key));

	assert_non_null(at);
	return g_ascii_strtoll(strchr(at, ':') + 1, NULL, 10);
}

TEST(a_census_leaves_pages_in_swap)
{
	struct child *program;
	const struct moment *before, *after;
	const char *census;

	swap_on();
	program = start("%s half_in_swap", workload_path("blocks"));
	before = await_hold(program, "swapped");
	census = rssblame("heap -p %d --format json", child_pid(program));
	release_hold();
	after = await_hold(program, "again");
	assert_true(before->kernel.swap > BLOCKS * 4096);
	assert_bytes("swap", after->kernel.swap, before->kernel.swap);
	assert_bytes("swap in the census", figure(census, "swap_bytes"), before->kernel.swap);
	assert_in_range(figure(census, "blocks"), BLOCKS / 2 - 2, BLOCKS / 2);
	assert_contains(census, "\"verdict\": \"unknown\"");
}

TEST(probes_name_who_asks)
{
	struct child *program = start("%s asking", workload_path("blocks"));

	await_hold(program, "ready");
	release_hold();
	assert_contains(rssblame("heap -p %d --callers", child_pid(program)), " by holds_10 ");
}

TEST(a_kernel_thread_has_no_heap)
{
	assert_contains(child_stderr(run("%s heap -p 2", rssblame_path())), "kernel thread");
}

LIVE_MAIN()
