/* Each kind of memory event: every scenario of these workloads is a test, exact to the page. */
#include "harness/live.h"

static const char *const workloads[] = {"faults"};

/* The state is the test's name: "workload.scenario". */
static void scenario_is_exact(void **state)
{
	char **names = keep(g_strsplit(*state, ".", 2), (GDestroyNotify)g_strfreev);

	assert_recording_exact(record_scenario(names[0], names[1]));
}

static void add_scenarios(GArray *tests, const char *workload)
{
	g_autofree char *listing = NULL;
	g_autoptr(GError) error = NULL;
	const char *scenario;

	if (!g_spawn_command_line_sync(workload_path(workload), &listing, NULL, NULL, &error))
		g_error("%s", error->message);
	for (char *rest = listing; *(scenario = strsep(&rest, "\n"));) {
		struct CMUnitTest test = LIVE_TEST(scenario_is_exact);

		test.name = test.initial_state = g_strdup_printf("%s.%s", workload, scenario);
		g_array_append_val(tests, test);
	}
}

int main(int argc, char **argv)
{
	g_autoptr(GArray) tests = g_array_new(false, false, sizeof(struct CMUnitTest));

	for (size_t i = 0; i < G_N_ELEMENTS(workloads); i++)
		add_scenarios(tests, workloads[i]);
	return live_run(argc, argv, (struct CMUnitTest *)tests->data, tests->len);
}
