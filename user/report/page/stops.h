/* The instants at which the page has figures, and the names of some of them. */
#pragma once

#include "report/page/roster.h"
#include "report/query/report.h"

#define MOST_REGULAR_STOPS 600
#define MOST_MARKS 2000
/* So many of the largest processes get stops at their own peaks, ends and exits. */
#define MOST_PROCESSES 50
/* The rest are start, end, exit, peak, oom and the report's own two instants. */
#define MOST_STOPS (MOST_REGULAR_STOPS + MOST_MARKS + 3 * MOST_PROCESSES + 7)

struct stop {
	struct instant at;
	int64_t rss, highest; /* the latter since the stop before */
	bool guessed;
};

/* The index of the first struct stop at or after an instant, or else of the last. */
uint32_t stops_first_from(const GArray *stops, struct instant instant);

enum moment_type {
	MOMENT_REQUIRED, /* start, end, exit, peak, oom, and the report's own instants */
	MOMENT_MARK,
	MOMENT_OF_PROCESS,
};

/* An instant that should be a stop. */
struct moment {
	struct instant at;
	enum moment_type type;
	char *name;  /* as a TIME; NULL for none */
	int process; /* the index in the roster of the one whose moment it is; or -1 */
};

/* An array of struct moment in time order, from `start`. The caller frees it. */
GArray *moments_create(const struct report *report, const struct roster *roster, GError **error);
/* `end` of all selected processes. */
struct instant moments_end(const GArray *moments);

/* Writes "stops", and as "moments" those that have a name and a stop. Returns how many are marks.
 */
uint32_t stops_write(const GArray *stops, const GArray *moments, struct json *json);
