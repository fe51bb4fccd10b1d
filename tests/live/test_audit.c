/* Changes with no address in any event: the total follows at once, the owners within a second. */
#include "harness/live.h"

static void check(const char *workload, const char *scenario)
{
	assert_audited(record("-- %s %s", workload_path(workload), scenario));
}

int main(int argc, char **argv)
{
	return run_scenarios(argc, argv, (const char *const[]){"unseen", NULL}, check);
}
