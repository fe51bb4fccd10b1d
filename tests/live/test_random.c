/* Random memory calls on several threads. LIVE_SEED chooses other sequences. */
#include "harness/live.h"

static void play(const char *scenario)
{
	const char *seed = g_getenv("LIVE_SEED");
	struct recording *recording =
		record_scenario("random", text("%s %s", scenario, seed ? seed : "1"));

	assert_recording_exact(recording);
	for (guint i = 0; i < recording->moments->len; i++)
		assert_regions(recording, recording->moments->pdata[i]);
}

TEST(random_calls_match_the_model)
{
	play("modelled");
}

TEST(random_calls_race_on_the_same_addresses)
{
	play("racing");
}

LIVE_MAIN()
