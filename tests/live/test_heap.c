/* On every kernel, the sampler's uprobe gives each block its stack, and the RSS stays exact. */
#include "harness/live.h"

#define BLOCK (16 << 10)

TEST(sampled_blocks_have_their_stacks_through_threads_and_a_fork)
{
	struct recording *recording = record("--heap=4K -- %s threads", workload_path("blocks"));

	recording_finish(recording);
	assert_recording_exact(recording);
	for (int is_child = 0; is_child <= 1; is_child++) {
		const struct moment *moment =
			recording_moment(recording, is_child ? "child" : "parent");
		const char *live = folded_at(recording, moment, "--metric live");
		const char *held = folded_at(recording, moment, "--by holder");

		assert_bytes("by holder", folded_total(held),
			     folded_total(folded_at(recording, moment, "")));
		assert_true(folded_through(held, "[rssblame sampler]") > 0);
		for (int kept = 10; kept <= 80; kept *= 2) {
			const char *holder = text("holds_%d", kept);
			int64_t blocks = is_child && kept == 10 ? 2 * kept : kept;

			assert_bytes(holder, folded_through(live, holder), blocks * BLOCK);
			assert_int_equal(folded_through(held, holder) / BLOCK, blocks);
		}
	}
}

/* The uprobe replaces a page of the running process, and that too is counted. */
TEST(an_attach_hears_a_carried_sampler)
{
	const char *folder = keep(g_path_get_dirname(workload_path("blocks")), g_free);
	struct child *service = start("env LD_PRELOAD=%s/../../../librssblame.so "
				      "RSSBLAME_HEAP_SIZE=4K %s before_and_after",
				      folder, workload_path("blocks"));
	struct recording *recording;
	const char *live;

	await_hold(service, "idle");
	recording = record("-p %d", child_pid(service));
	release_hold();
	recording_finish(recording);
	assert_recording_exact(recording);
	live = folded_at(recording, recording_moment(recording, "later"), "--metric live");
	assert_bytes("after", folded_through(live, "holds_40"), 40 * BLOCK);
	assert_in_range(folded_through(live, "[before tracing]"), 20 * BLOCK, 24 * BLOCK);
}

LIVE_MAIN()
