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

/* Follows `service burst` from its hold after the burst to its end. */
static void assert_recovers(struct recording *recording, const struct moment *changed)
{
	const struct moment *recovered, *emptied;

	recording_catch_up(recording);
	recovered = recording_settle(recording, changed);
	release_hold();
	emptied = await_hold(recording->recorder, "emptied");
	emptied = recording_settle(recording, emptied);
	release_hold();
	assert_status(recording->recorder, 0);

	assert_totals(recording, recovered);
	assert_regions(recording, recovered);
	assert_totals(recording, emptied);
	assert_claims(recording, emptied);
}

TEST(a_tiny_buffer_recovers_to_the_exact_rss)
{
	struct recording *recording = record(TINY_BUFFER " -- %s burst", workload_path("service"));

	await_hold(recording->recorder, "idle");
	release_hold();
	assert_recovers(recording, await_hold(recording->recorder, "changed"));
	if (info_figure(recording, "lost_events") || info_figure(recording, "lost_stacks"))
		assert_says(recording, "report", "lost");
	else
		assert_bytes("the burst",
			     folded_through(folded(recording, "--metric faulted"), "[stack lost]"),
			     0);
}

TEST(a_stopped_recorder_holds_nothing_up_and_states_its_loss)
{
	struct recording *recording = record(TINY_BUFFER " -- %s burst", workload_path("service"));
	const struct moment *changed;

	await_hold(recording->recorder, "idle");
	freeze(child_pid(recording->recorder));
	release_hold();
	changed = await_hold(recording->recorder, "changed");
	g_usleep(2 * G_TIME_SPAN_SECOND);
	thaw(child_pid(recording->recorder));
	assert_recovers(recording, changed);
	assert_true(info_figure(recording, "lost_events") > 0);
	assert_contains(child_stderr(recording->recorder), "lost");
	assert_every_report_says(recording, "lost");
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
