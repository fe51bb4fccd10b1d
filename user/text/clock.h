/* Times of day and dates as people type them, and where they lie in a trace. */
#pragma once

#include "trace/reader.h"

struct clock_time {
	int64_t microseconds; /* since the epoch, as if in UTC where it has no zone */
	bool has_date, has_zone;
};

/* "03:12", "03:12:40.5", "2026-03-01 03:12", or ISO 8601. */
bool clock_parse(const char *text, struct clock_time *clock);

/* Fails unless the trace has that time exactly once. `text` is for the message. */
bool clock_find(const struct trace *trace, const struct clock_time *clock, const char *text,
		uint64_t *offset, GError **error);
