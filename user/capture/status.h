/* How far a recording has come. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct recorder_status {
	uint64_t elapsed; /* nanoseconds */
	uint32_t processes;
	uint64_t events, resident_bytes, lost_events, lost_stacks, dropped_marks;
	uint32_t heaps_left; /* to read, once the recording is over */
	int names_shortage;  /* an errno, if names may be missing for want of something */
	bool lacks_disk;     /* which ended the recording */
};
