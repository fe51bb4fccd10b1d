/* Each kind of memory event: every scenario of these workloads is exact to the page. */
#include "harness/live.h"

static void check(const char *workload, const char *scenario)
{
	assert_recording_exact(record_scenario(workload, scenario));
}

int main(int argc, char **argv)
{
	static const char *const workloads[] = {"faults", "releases", "files",
						"forks",  "threads",  NULL};

	return run_scenarios(argc, argv, workloads, check);
}
