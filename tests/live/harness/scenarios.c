#include "live.h"

struct scenario {
	const char *workload, *name; /* no name for all of them */
	void (*check)(struct recording *recording);
};

struct recording *record_all_scenarios(const char *workload)
{
	return record("-- sh -ec 'for scenario in $($0); do $0 $scenario; done' %s",
		      workload_path(workload));
}

static void test_scenario(void **state)
{
	const struct scenario *scenario = *state;

	scenario->check(scenario->name ? record("-- %s %s", workload_path(scenario->workload),
						scenario->name)
				       : record_all_scenarios(scenario->workload));
}

static void add_test(const struct scenario *scenario)
{
	struct CMUnitTest test = LIVE_TEST(test_scenario);

	test.name = g_strdup_printf("%s.%s", scenario->workload,
				    scenario->name ? scenario->name : "all");
	test.initial_state = g_memdup2(scenario, sizeof(*scenario));
	live_register(test);
}

static void add_test_for_each(struct scenario scenario)
{
	g_autoptr(GError) error = NULL;
	char *listing;

	if (!g_spawn_command_line_sync(workload_path(scenario.workload), &listing, NULL, NULL,
				       &error))
		g_error("%s", error->message);
	while (*(scenario.name = strsep(&listing, "\n")))
		add_test(&scenario);
}

int run_scenarios(int argc, char **argv, const char *const *workloads,
		  void (*check)(struct recording *recording))
{
	bool together = in_guest() && (argc < 2 || strcmp(argv[1], "*") == 0);

	for (; *workloads; workloads++) {
		struct scenario all = {*workloads, NULL, check};

		if (together)
			add_test(&all);
		else
			add_test_for_each(all);
	}
	return live_run(argc, argv);
}
