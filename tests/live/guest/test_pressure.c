/* The recorder shares a small cgroup with a program that fills it. */
#include "harness/live.h"

#include <linux/capability.h>
#include <sys/prctl.h>

#define LIMIT (128 * MIB)

static void enter_as_in_a_container(void *cgroup)
{
	cgroup_enter(cgroup);
	prctl(PR_CAPBSET_DROP, CAP_SYS_RESOURCE);
}

static void assert_recorder_sees_the_kill(GSpawnChildSetupFunc enter, const char *adjustments)
{
	const struct cgroup *cgroup = cgroup_create(NULL, "small");
	struct recording recording = {.trace = "rssblame.rssb"};

	write_file(text("%s/memory.max", cgroup->directory), text("%zu", (size_t)LIMIT));
	recording.recorder = start_prepared(
		enter, (void *)cgroup,
		"%s record -- sh -c 'cat /proc/$PPID/oom_score_adj /proc/$$/oom_score_adj; "
		"exec $0 exhaust_memory' %s",
		rssblame_path(), workload_path("machine"));
	assert_status(recording.recorder, 128 + SIGKILL);
	assert_string_equal(child_stdout(recording.recorder), adjustments);
	assert_true(info_figure(&recording, "complete"));
	/* Most of the memory was the program's to take. */
	assert_in_range(folded_total(folded(&recording, "--at oom --kind anon")), LIMIT * 2 / 3,
			LIMIT);
}

TEST(the_recorder_is_protected_and_its_command_is_not)
{
	assert_recorder_sees_the_kill(cgroup_enter, "-900\n0\n");
}

TEST(without_the_right_to_protection_the_recorder_is_the_smaller)
{
	assert_recorder_sees_the_kill(enter_as_in_a_container, "0\n0\n");
}

LIVE_MAIN()
