/* The peak is exact, although faults in order reach the recorder as runs. */
#include "harness/live.h"

TEST(a_run_does_not_grow_past_a_release)
{
	enum { PAGES = 2000 };
	struct recording *recording = record_scenario("relay", text("relay %d", PAGES));

	assert_recording_exact(recording);
	assert_bytes("faulted",
		     folded_through(folded(recording, "--metric faulted"), "relay_writer"),
		     PAGES * PAGE);
	assert_bytes("at the peak", folded_through(folded(recording, "--at peak"), "relay_writer"),
		     PAGE);
}

LIVE_MAIN()
