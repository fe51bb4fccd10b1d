/* Each kind of memory event: every scenario of these workloads is exact to the page. */
#include "harness/live.h"

static void check(struct recording *recording)
{
	recording_finish(recording);
	assert_recording_exact(recording);
}

int main(int argc, char **argv)
{
	static const char *const workloads[] = {"faults", "releases", "files",
						"forks",  "threads",  NULL};

	return run_scenarios(argc, argv, workloads, check);
}
