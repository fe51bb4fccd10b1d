/* Sizes, durations and times, as people type and read them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "ledger/change.h"

/* "4096", "512K", "5MiB", "10Mi", "1.5g". */
bool size_parse(const char *text, uint64_t *bytes, GError **error);
/* "12" (seconds), "1.5s", "200ms", "2m", "1h30m". */
bool duration_parse(const char *text, uint64_t *nanoseconds, GError **error);

/*
 * The least of 1, 2 or 5 times a power of ten, from 1 us up, whose multiples cut the time from
 * `first` to `last` into at most `count` steps. They are short to type.
 */
uint64_t round_step(uint64_t first, uint64_t last, unsigned count);

/* Returned by value, so that printf("%s", size_text(n).text) needs no buffer. */
struct short_text {
	char text[32];
};

struct short_text short_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* "0 B", "12 KiB", "1.5 MiB", "-120.0 MiB". */
struct short_text size_text(int64_t bytes);
/* The same, with a "+" before a gain. */
struct short_text signed_size_text(int64_t bytes);
/* "350 us", "12.5 ms", "1.25 s", "3m20s". */
struct short_text duration_text(uint64_t nanoseconds);
/* Seconds with all nine decimals, for JSON and CSV. */
struct short_text seconds_text(uint64_t nanoseconds);

struct trace;

/* Whether times in this trace are shown by the clock: it lasts ten minutes or more. */
bool time_is_by_clock(const struct trace *trace);
/* The local time at an offset: "03:12:40", or "2026-03-01 03:12:40" if the trace lasts days. */
struct short_text clock_text(const struct trace *trace, uint64_t time);
/* An offset as people should read it: clock_text() in a long trace, or else duration_text(). */
struct short_text time_text(const struct trace *trace, uint64_t time);
