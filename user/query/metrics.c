#include "query/metrics.h"

#define FLOW(metric, delta_cause)                                                                  \
	.source = (metric), .last = TIME_EXIT, .is_window = true, .is_flow = true,                 \
	.cause = (delta_cause)

const struct metric_definition metrics[METRIC_COUNT] = {
	[METRIC_RESIDENT] = {"resident", "resident", "Held at the instant",
			     .source = METRIC_RESIDENT, .last = TIME_PEAK},
	[METRIC_GROWTH] = {"growth", "growth", "Held at the window's end, less at its start",
			   .source = METRIC_RESIDENT, .last = TIME_END, .is_window = true,
			   .subtracts_start = true},
	[METRIC_RETAINED] =
		{"retained", "retained",
		 "Made resident in the window and still held at its end: the leak suspects",
		 .source = METRIC_RESIDENT, .last = TIME_END, .is_window = true,
		 .is_only_new = true},
	[METRIC_FAULTED] = {"faulted", "faulted in",
			    "Made resident in the window, released since or not: the churn",
			    FLOW(METRIC_FAULTED, DELTA_FILLED)},
	[METRIC_RELEASED] = {"released", "released",
			     "Released in the window, by the stack that released it",
			     FLOW(METRIC_RELEASED, DELTA_RELEASED)},
	[METRIC_COPIED] = {"copied", "copied on write",
			   "Copied on write in the window: what a fork costs",
			   FLOW(METRIC_COPIED, DELTA_FILLED), .change_flags = PAGES_COPIED},
	[METRIC_VIRTUAL] = {"virtual", "of address space", "Mapped at the instant, resident or not",
			    .source = METRIC_VIRTUAL, .last = TIME_MAPPED_PEAK, .is_mapped = true},
	[METRIC_LIVE] = {"live", "live in the heap",
			 "Allocated and not yet freed at the instant: an estimate",
			 .source = METRIC_LIVE, .last = TIME_PEAK, .is_blocks = true},
	[METRIC_LIVE_NEW] = {"live", "allocated and still live",
			     "Allocated in the window and not freed at its end: an estimate",
			     .source = METRIC_LIVE, .last = TIME_END, .is_window = true,
			     .is_only_new = true, .is_blocks = true},
};

const struct measure_definition measures[MEASURE_COUNT] = {
	[MEASURE_RSS] = {"resident", "RSS"},
	[MEASURE_SWAP] = {"footprint", "footprint"},
	[MEASURE_ONCE] = {"proportional", "real memory"},
	[MEASURE_REAL] = {"real", "real memory"},
};

const char *const kind_names[KIND_COUNT] = {"anon", "file", "shmem"};
