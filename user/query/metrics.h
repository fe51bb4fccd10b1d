/* What each metric counts. */
#pragma once

#include "ledger/ledger.h"
#include "query/replay/instant.h"

enum metric {
	METRIC_DEFAULT,
	METRIC_RESIDENT,
	METRIC_GROWTH,
	METRIC_RETAINED,
	METRIC_FAULTED,
	METRIC_RELEASED,
	METRIC_COPIED,
	METRIC_VIRTUAL,
	METRIC_COUNT,
};

struct metric_definition {
	const char *name;    /* as on the command line; NULL for METRIC_DEFAULT */
	const char *phrase;  /* follows a size in a sentence */
	const char *meaning; /* one line of help */
	enum metric source;  /* whose bytes it adds up; for most, its own */
	enum time_kind last; /* its default instant, or its window's end */
	bool is_window;
	bool subtracts_start; /* what was there at the window's start */
	bool is_only_new;     /* of pages that were made resident in the window */
	/* A source is what spaces hold, what they map, or else a flow: the deltas of one cause. */
	bool is_mapped, is_flow;
	enum delta_cause cause;
	uint32_t change_flags; /* that such a delta's change must have */
};

extern const struct metric_definition metrics[METRIC_COUNT];
extern const char *const kind_names[KIND_COUNT];
