#include "live.h"

struct scenario {
	const char *workload, *name;
	scenario_check *check;
};

static void test_scenario(void **state)
{
	const struct scenario *scenario = *state;

	scenario->check(scenario->workload, scenario->name);
}

static void add_scenarios(const char *workload, scenario_check *check)
{
	g_autoptr(GError) error = NULL;
	const char *name;
	char *listing;

	if (!g_spawn_command_line_sync(workload_path(workload), &listing, NULL, NULL, &error))
		g_error("%s", error->message);
	while (*(name = strsep(&listing, "\n"))) {
		struct CMUnitTest test = LIVE_TEST(test_scenario);
		struct scenario scenario = {workload, name, check};

		test.name = g_strdup_printf("%s.%s", workload, name);
		test.initial_state = g_memdup2(&scenario, sizeof(scenario));
		live_register(test);
	}
}

int run_scenarios(int argc, char **argv, const char *const *workloads, scenario_check *check)
{
	for (; *workloads; workloads++)
		add_scenarios(*workloads, check);
	return live_run(argc, argv);
}
