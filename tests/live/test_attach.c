/* Attaching to running processes with -p. */
#include "harness/live.h"

#define BASELINE "[before tracing]"

static struct child *start_idle(const char *scenario)
{
	struct child *service = start("%s %s", workload_path("service"), scenario);

	await_hold(service, "idle");
	return service;
}

TEST(attach_tells_the_old_from_the_new)
{
	struct child *service = start_idle("grow");
	struct footprint before = kernel_footprint(child_pid(service));
	struct recording *recording = record("-p %d", child_pid(service));
	const struct moment *grown;
	const char *owners;

	release_hold();
	recording_finish(recording);
	assert_status(service, 0);
	assert_recording_exact(recording);

	grown = recording_moment(recording, "grown");
	owners = folded_at(recording, grown, "");
	assert_bytes("the new pages", folded_through(owners, "late_writer"), 16 * MIB);
	assert_bytes("the baseline", folded_through(owners, BASELINE), before.resident);
	assert_true(folded_through(owners, BASELINE ";[anon]") >= (int64_t)(32 * MIB));
	assert_true(folded_through(owners, BASELINE ";[stack]") > 0);
	assert_bytes("growth, the default",
		     folded_total(folded(recording, "--pid %d --to @grown", grown->pid)),
		     grown->kernel.resident - before.resident);
	assert_regions(recording, recording_moment(recording, "child"));
}

TEST(attach_while_it_keeps_faulting)
{
	struct child *service = start_idle("churn");
	struct recording *recording;

	release_hold();
	recording = record("-p %d", child_pid(service));
	kill(child_pid(service), SIGUSR1);
	assert_audited(recording);
}

TEST(attach_to_several_and_end_with_the_last)
{
	struct child *first = start("sleep 1000"), *second = start("sleep 1000"),
		     *other = start_idle("grow");
	struct recording *recording;
	const struct moment *moment;

	freeze(child_pid(second));
	recording = record("-p %d,%d", child_pid(first), child_pid(second));
	release_hold();
	await_hold(other, "grown");
	kill(child_pid(first), SIGKILL);
	child_status(first);
	moment = mark_moment(child_pid(second), "one_left");
	assert_false(child_has_ended(recording->recorder));
	kill(child_pid(second), SIGKILL);
	assert_status(recording->recorder, 0);
	assert_exact(recording, moment);
	assert_bytes("the other process",
		     folded_through(folded(recording, "--metric faulted"), "late_writer"), 0);
}

TEST(a_duration_ends_the_recording_and_spares_the_process)
{
	struct child *service = start_idle("grow");
	struct recording *recording = record("-p %d -d 300ms", child_pid(service));

	assert_status(recording->recorder, 0);
	assert_whole(recording);
	assert_bytes("RSS at the end", folded_total(folded(recording, "--at end")),
		     kernel_footprint(child_pid(service)).resident);
	release_hold();
	await_hold(service, "grown");
}

TEST(attach_to_a_process_whose_leader_has_exited)
{
	struct child *service = start("%s leader_exits_first", workload_path("threads"));
	pid_t pid = await_hold(service, "leaderless")->pid;
	struct recording *recording = record("-p %d", pid);
	const struct moment *moment = mark_moment(pid, "attached");

	release_hold();
	recording_finish(recording);
	assert_exact(recording, moment);
}

TEST(a_missing_process_is_named)
{
	struct child *child = run("%s record -p 4194303", rssblame_path());

	assert_int_not_equal(child_status(child), 0);
	assert_contains(child_stderr(child), "4194303");
	assert_false(g_file_test("rssblame.rssb", G_FILE_TEST_EXISTS));
}

TEST(a_terminal_shows_a_status_line)
{
	struct child *service = start_idle("grow");
	struct terminal *terminal =
		terminal_start("%s record -p %d", rssblame_path(), child_pid(service));

	terminal_await(terminal, "1 process");
	terminal_await(terminal, "events/s");
	terminal_await(terminal, "RSS");
	terminal_await(terminal, "lost");
	terminal_type(terminal, "\003");
	assert_status(terminal->child, 0);
	assert_false(child_has_ended(service));
}

LIVE_MAIN()
