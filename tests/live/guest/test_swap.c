/* Pages keep their owners in swap, and the footprint is the kernel's Rss plus Swap. */
#include "harness/live.h"

static void prepare_machine(void)
{
	swap_on();
	assert_return_code(symlink(cgroup_create(NULL, "swapping")->directory, "cgroup"), errno);
}

static int64_t footprint_of(const struct moment *moment)
{
	return moment->kernel.resident + moment->kernel.swap;
}

static const char *assert_footprint(const struct recording *recording, const struct moment *moment)
{
	const char *all = folded_at(recording, moment, "--metric footprint");
	const char *resident = folded_at(recording, moment, "");

	assert_bytes(text("footprint at %s", moment->title), folded_total(all),
		     footprint_of(moment));
	assert_bytes(text("RSS at %s", moment->title), folded_total(resident),
		     moment->kernel.resident);
	assert_bytes(text("[unattributed] at %s", moment->title),
		     folded_through(all, "[unattributed]"), 0);
	for (guint i = 0; i < moment->claims->len; i++) {
		const struct claim *claim = &g_array_index(moment->claims, struct claim, i);

		assert_bytes(text("footprint of %s at %s", claim->frame, moment->title),
			     folded_through(all, claim->frame), claim->claimed);
		assert_bytes(text("RSS of %s at %s", claim->frame, moment->title),
			     folded_through(resident, claim->frame), claim->resident);
	}
	return all;
}

static void assert_all_scenarios(const char *first)
{
	struct recording *recording;
	const struct moment *peak;

	prepare_machine();
	recording =
		record("-- sh -ec '%s; for name in paged_out reclaimed lazily_freed forked huge "
		       "shared_memory untouched_shared_memory sparse_shared_memory thrashing; do "
		       "$0 $name; done; kill "
		       "-CONT $PPID' %s",
		       first, workload_path("swap"));
	recording_finish(recording);
	assert_whole(recording);
	for (guint i = 0; i < recording->moments->len; i++) {
		const struct moment *moment = recording->moments->pdata[i];

		assert_true(moment->kernel.swap > 0);
		assert_footprint(recording, moment);
	}
	peak = recording_moment(recording, "peak");
	assert_bytes("the peak",
		     folded_total(folded(recording, "--pid %d --metric footprint", peak->pid)),
		     footprint_of(peak));
}

TEST(pages_keep_their_owners_in_swap)
{
	assert_all_scenarios("true");
}

/* Only marks audit then, so most pages come back or are freed before any scan saw them leave. */
TEST(pages_keep_their_owners_in_swap_while_the_recorder_is_stopped)
{
	assert_all_scenarios("kill -STOP $PPID");
}

TEST(attaching_finds_swap_and_swapoff_keeps_owners)
{
	const struct moment *before, *attached, *reclaimed, *after;
	struct recording *recording;
	struct child *program;

	prepare_machine();
	program = start("%s attached", workload_path("swap"));
	before = await_hold(program, "untraced");
	recording = record("-p %d", before->pid);
	release_hold();
	attached = await_hold(program, "attached");
	/* It fails once it has taken all. */
	run("sh -c 'echo 1G >cgroup/memory.reclaim'");
	release_hold();
	reclaimed = await_hold(program, "reclaimed");
	output_of("swapoff swap");
	release_hold();
	after = await_hold(program, "swapped_off");
	release_hold();
	assert_status(recording->recorder, 0);
	assert_true(before->kernel.swap >= (int64_t)(2 * MIB) && after->kernel.swap == 0);
	assert_bytes("[before tracing]",
		     folded_through(folded(recording, "--metric footprint --at start"),
				    "[before tracing]"),
		     footprint_of(before));
	assert_footprint(recording, attached);
	assert_true(reclaimed->kernel.swap > attached->kernel.swap);
	assert_footprint(recording, reclaimed);
	assert_bytes("[kernel]", folded_through(assert_footprint(recording, after), "[kernel]"), 0);
}

TEST(threads_race_with_reclaim)
{
	struct recording *recording;
	const struct moment *moment;

	prepare_machine();
	recording = record("-- %s churning_threads %u 500", workload_path("swap"), live_seed());
	moment = recording_settle(recording, await_hold(recording->recorder, "churned"));
	release_hold();
	assert_status(recording->recorder, 0);
	assert_whole(recording);
	assert_contains(rssblame("history %s --call swap_in", recording->trace), "came back");
	assert_footprint(recording, moment);
}

TEST(a_loss_of_events_leaves_the_footprint_exact)
{
	const struct moment *flooded, *recovered;
	struct recording *recording;

	prepare_machine();
	recording = record("--buffer 4M -- %s flooding", workload_path("swap"));
	await_hold(recording->recorder, "before");
	recording_catch_up(recording);
	freeze(child_pid(recording->recorder));
	release_hold();
	flooded = await_hold(recording->recorder, "flooded");
	thaw(child_pid(recording->recorder));
	flooded = recording_settle(recording, flooded);
	release_hold();
	recovered = await_hold(recording->recorder, "recovered");
	release_hold();
	assert_status(recording->recorder, 0);
	assert_true(info_figure(recording, "lost_events") > 0);
	assert_footprint(recording, flooded);
	assert_true(folded_through(assert_footprint(recording, recovered), "[stack lost]") >=
		    (int64_t)(2 * MIB));
}

LIVE_MAIN()
