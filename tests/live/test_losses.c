/* Nothing is lost in silence. */
#include "harness/live.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#define TINY_BUFFER "--buffer 256K"

static void assert_says(const struct recording *recording, const char *command, const char *word)
{
	struct child *child = run("%s %s %s", rssblame_path(), command, recording->trace);

	assert_status(child, 0);
	assert_contains(text("%s%s", child_stdout(child), child_stderr(child)), word);
}

static void assert_every_report_says(const struct recording *recording, const char *word)
{
	static const char *const commands[] = {
		"info",	   "report",  "report --format folded", "report --format svg", "maps",
		"history", "timeline"};

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		assert_says(recording, commands[i], word);
}

/* Follows a workload from its hold called "changed", after a loss, to its `last`, which it gives.
 */
static const struct moment *assert_recovers(struct recording *recording,
					    const struct moment *changed, const char *last)
{
	const struct moment *recovered = recording_settle(recording, changed), *emptied;

	release_hold();
	emptied = recording_settle(recording, await_hold(recording->recorder, last));
	release_hold();
	assert_status(recording->recorder, 0);

	assert_true(info_figure(recording, "lost_events") > 0);
	assert_contains(child_stderr(recording->recorder), "lost");
	assert_totals(recording, recovered);
	assert_regions(recording, recovered);
	assert_totals(recording, emptied);
	assert_bytes("early_writer",
		     folded_through(folded_at(recording, emptied, ""), "early_writer"), 0);
	return emptied;
}

/* The program works on while the recorder recovers, and loses again. */
TEST(a_tiny_buffer_recovers_to_the_exact_rss)
{
	struct recording *recording = record(TINY_BUFFER " -- %s churn", workload_path("service"));
	pid_t pid = await_hold(recording->recorder, "idle")->pid;

	release_hold();
	for (int round = 0; round < 2; round++) {
		freeze(child_pid(recording->recorder));
		await_faults(pid, 50000);
		thaw(child_pid(recording->recorder));
		recording_catch_up(recording);
	}
	kill(pid, SIGUSR1);
	assert_recovers(recording, await_hold(recording->recorder, "changed"), "rewritten");
}

TEST(a_stopped_recorder_holds_nothing_up_and_states_its_loss)
{
	struct recording *recording = record(TINY_BUFFER " -- %s burst", workload_path("service"));
	const struct moment *changed;

	await_hold(recording->recorder, "idle");
	freeze(child_pid(recording->recorder));
	release_hold();
	changed = await_hold(recording->recorder, "changed");
	thaw(child_pid(recording->recorder));
	recording_catch_up(recording);
	assert_claims(recording, assert_recovers(recording, changed, "emptied"));
	assert_every_report_says(recording, "lost");
}

/* The 2,048 snapshots would take 100 MiB if each were whole. */
TEST(loops_on_a_deep_stack_lose_nothing_while_the_recorder_is_stopped)
{
	struct recording *recording = record("--buffer 8M -- %s deep", workload_path("service"));
	const struct moment *changed;

	await_hold(recording->recorder, "idle");
	freeze(child_pid(recording->recorder));
	release_hold();
	changed = await_hold(recording->recorder, "changed");
	thaw(child_pid(recording->recorder));
	release_hold();
	assert_status(recording->recorder, 0);
	assert_whole(recording);
	assert_exact(recording, changed);
}

static void assert_peak_survives_loss(bool dies_meanwhile)
{
	struct recording *recording = record(TINY_BUFFER " -- %s spike", workload_path("service"));
	pid_t pid = await_hold(recording->recorder, "idle")->pid;
	struct footprint top;

	freeze(child_pid(recording->recorder));
	release_hold();
	AWAIT(kernel_state(pid) == 'T');
	top = kernel_footprint(pid);
	thaw(pid);
	AWAIT(kernel_state(pid) == 'S');
	if (!dies_meanwhile) {
		thaw(child_pid(recording->recorder));
		recording_catch_up(recording);
	}
	kill(pid, SIGKILL);
	AWAIT(!dies_meanwhile || kernel_state(pid) == 'Z');
	thaw(child_pid(recording->recorder));
	assert_status(recording->recorder, 128 + SIGKILL);

	assert_bytes("the peak", folded_total(folded(recording, "--at peak")), top.resident);
	assert_bytes("its anonymous part", folded_total(folded(recording, "--at peak --kind anon")),
		     top.anon);
	assert_true(folded_through(folded(recording, "--at peak"), "[stack lost]") >=
		    (int64_t)(16 * MIB));
	assert_status(run("%s report %s --fail-over 16M", rssblame_path(), recording->trace), 3);
}

TEST(a_peak_inside_a_loss_is_exact)
{
	assert_peak_survives_loss(false);
}

TEST(a_peak_inside_a_loss_outlives_its_process)
{
	assert_peak_survives_loss(true);
}

/* The recorder takes this for a cgroup of 16 MiB, and so has room for 1,024 spaces. */
static int64_t events_lost_to_a_throng(int children)
{
	struct recording recording = {.trace = text("throng-%d.rssb", children)};
	const struct moment *afterwards;

	recording.recorder = start("unshare -m sh -ec 'mount -t tmpfs none $0; "
				   "echo %zu >$0/memory.max; exec \"$@\"' /sys/fs/cgroup "
				   "%s record --buffer 64M -o %s -- %s throng %d",
				   (size_t)(16 * MIB), rssblame_path(), recording.trace,
				   workload_path("service"), children);
	afterwards = await_hold(recording.recorder, "afterwards");
	release_hold();
	assert_status(recording.recorder, 0);
	assert_exact(&recording, afterwards);
	return info_figure(&recording, "lost_events");
}

TEST(running_out_of_spaces_is_a_loss)
{
	assert_int_equal(events_lost_to_a_throng(1000), 0);
	assert_true(events_lost_to_a_throng(1050) >= 1 + 1050 - 1024);
}

/* The ids that a process's descriptors hold, from fdinfo lines such as "prog_id:". */
static GArray *ids_held_by(pid_t pid, const char *label)
{
	GArray *ids =
		keep(g_array_new(false, false, sizeof(uint32_t)), (GDestroyNotify)g_array_unref);
	const char *lines = child_stdout(run("sh -c 'cat /proc/%d/fdinfo/*'", pid));

	while ((lines = strstr(lines, label))) {
		uint32_t id = g_ascii_strtoull(lines += strlen(label), NULL, 10);

		g_array_append_val(ids, id);
	}
	assert_true(ids->len > 0);
	return ids;
}

static bool any_is_loaded(enum bpf_cmd next_id, const GArray *ids)
{
	for (guint i = 0; i < ids->len; i++) {
		union bpf_attr request;

		memset(&request, 0, sizeof(request));
		request.start_id = g_array_index(ids, uint32_t, i) - 1;
		if (syscall(SYS_bpf, next_id, &request, sizeof(request)) == 0 &&
		    request.next_id == g_array_index(ids, uint32_t, i))
			return true;
	}
	return false;
}

TEST(a_killed_recorder_leaves_a_trace_and_nothing_in_the_kernel)
{
	struct recording *recording = record("-- %s touch", workload_path("service"));
	const struct moment *touched = await_hold(recording->recorder, "touched");
	const GArray *programs = ids_held_by(child_pid(recording->recorder), "prog_id:");
	const GArray *maps = ids_held_by(child_pid(recording->recorder), "map_id:");

	assert_true(any_is_loaded(BPF_PROG_GET_NEXT_ID, programs));
	/* Nothing more happens, so only timed flushes can bring the mark and names into the file.
	 */
	recording_await_mark(recording, "touched");
	AWAIT(folded_through(folded_at(recording, touched, ""), "late_writer") > 0);
	kill(child_pid(recording->recorder), SIGKILL);
	AWAIT(!any_is_loaded(BPF_PROG_GET_NEXT_ID, programs) &&
	      !any_is_loaded(BPF_MAP_GET_NEXT_ID, maps));
	assert_int_equal(kernel_state(touched->pid), 'S');
	assert_false(info_figure(recording, "complete"));
	assert_exact(recording, touched);
	assert_every_report_says(recording, "incomplete");
}

TEST(a_full_disk_ends_the_recording_and_leaves_a_trace)
{
	struct child *service = start("%s burst", workload_path("service"));
	struct recording recording = {.trace = "small/trace.rssb"};
	const struct moment *idle;

	mount_on("small", "tmpfs", "size=1m");
	await_hold(service, "idle");
	recording.recorder = start("%s record -o %s -p %d", rssblame_path(), recording.trace,
				   child_pid(service));
	await_recording(recording.recorder);
	idle = mark_moment(child_pid(service), "roomy");
	recording_await_mark(&recording, "roomy");
	assert_status(run("dd if=/dev/zero of=small/filler bs=4k"), 1);
	release_hold();
	await_hold(service, "changed");

	assert_status(recording.recorder, 125);
	assert_contains(child_stderr(recording.recorder), g_strerror(ENOSPC));
	assert_false(info_figure(&recording, "complete"));
	assert_exact(&recording, idle);
}

TEST(two_recorders_trace_one_process)
{
	struct recording *launcher = record("-- %s grow", workload_path("service"));
	struct recording *attached = record("-p %d", await_hold(launcher->recorder, "idle")->pid);

	release_hold();
	recording_finish(launcher);
	assert_status(attached->recorder, 0);
	attached->moments = launcher->moments;
	assert_recording_exact(launcher);
	assert_recording_exact(attached);
}

LIVE_MAIN()
