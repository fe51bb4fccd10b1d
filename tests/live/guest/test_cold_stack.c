/* Stacks whose outer frames are in swap. */
#include "harness/live.h"

#define REPORT "--metric faulted --kind anon"

static const char *touched_in(struct recording *recording)
{
	recording_finish(recording);
	return folded(recording, REPORT);
}

TEST(swapped_frames_are_those_of_the_caller_that_left_them)
{
	swap_on();

	const char *lines =
		touched_in(record("-- %s callers_take_turns", workload_path("cold_stack")));

	/* Twice each in the main thread, in another and in a child. */
	assert_bytes("first", folded_through(lines, "take_turns;first_caller;work;leak"), 6 * MIB);
	assert_bytes("second", folded_through(lines, "take_turns;second_caller;work;leak"),
		     6 * MIB);
}

TEST(swapped_frames_survive_reclaim)
{
	const struct cgroup *cgroup = cgroup_create(NULL, "tight");

	swap_on();
	write_file(text("%s/memory.max", cgroup->directory), "6M");

	const char *lines =
		touched_in(record("-- sh -c 'echo $$ >%s/cgroup.procs && exec %s under_pressure'",
				  cgroup->directory, workload_path("cold_stack")));

	/* The stack's own pages may come back too. */
	assert_in_range(folded_through(lines, "main;under_pressure;outgrow;leak"), 24 * MIB,
			25 * MIB);
}

TEST(swapped_frames_from_before_tracing_are_the_cause_of_a_cut)
{
	swap_on();

	struct child *program = start("%s swapped_before_tracing", workload_path("cold_stack"));

	await_hold(program, "swapped");

	struct recording *recording = record("-p %d", child_pid(program));

	release_hold();
	assert_bytes("the leak", folded_through(touched_in(recording), "[truncated];work;leak"),
		     MIB);
	assert_contains(rssblame("report %s " REPORT, recording->trace), "outer frames in swap");
}

LIVE_MAIN()
