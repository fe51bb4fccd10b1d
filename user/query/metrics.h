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
	METRIC_LIVE,
	METRIC_LIVE_NEW, /* what `live` means with a window */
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
	/* A source is spaces' pages, their regions, their heap blocks, or deltas of one cause. */
	bool is_mapped, is_blocks, is_flow;
	enum delta_cause cause;
	uint32_t change_flags; /* that such a delta's change must have */
};

extern const struct metric_definition metrics[METRIC_COUNT];

static inline bool metric_has_holders(enum metric metric)
{
	return metrics[metric].source == METRIC_RESIDENT || metrics[metric].is_blocks;
}

struct measure_definition {
	const char *metric; /* what `resident` is called with it */
	const char *noun;   /* for people: "Peak RSS" */
};

extern const struct measure_definition measures[MEASURE_COUNT];

/* As on the command line. */
static inline const char *metric_name(enum metric metric, enum measure measure)
{
	return metric == METRIC_RESIDENT ? measures[measure].metric : metrics[metric].name;
}

extern const char *const kind_names[KIND_COUNT];
