/* 32-bit programs, whose calls have other numbers and forms, get right amounts and regions. */
#include "harness/live.h"

static void check(const char *workload)
{
	struct recording *recording = record_all_scenarios(text("32/%s", workload));

	recording_finish(recording);
	assert_whole(recording);
	assert_true(recording->moments->len > 0);
	for (guint i = 0; i < recording->moments->len; i++) {
		const struct moment *moment = recording->moments->pdata[i];

		assert_totals(recording, moment);
		assert_regions(recording, moment);
	}
}

TEST(faults_in_32_bits)
{
	check("faults");
}

TEST(releases_in_32_bits)
{
	check("releases");
}

TEST(files_in_32_bits)
{
	check("files");
}

LIVE_MAIN()
