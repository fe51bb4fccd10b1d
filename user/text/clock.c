#include "text/clock.h"

#include <string.h>

#include "text/error.h"
#include "text/units.h"

#define ANY_DATE "1970-01-02"

/* GLib wants a date, two digits for the hour, the seconds, and no space before the zone. */
static char *complete_time(const char *text, bool *has_date)
{
	g_autoptr(GRegex) form =
		g_regex_new("^(?:(\\d{4}-\\d\\d-\\d\\d)(?:T| +|$))?"
			    "(?:(\\d\\d?:\\d\\d)(:[\\d.,]+)? *(?:UTC|(Z|[-+][\\d:]+))?)?$",
			    G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *date = NULL, *minute = NULL, *second = NULL, *zone = NULL;

	*has_date = true;
	if (!*text || !g_regex_match(form, text, 0, &match))
		return g_strdup(text);
	date = g_match_info_expand_references(match, "\\1", NULL);
	minute = g_match_info_expand_references(match, "\\2", NULL);
	second = g_match_info_expand_references(match, "\\3", NULL);
	zone = g_match_info_expand_references(match, g_str_has_suffix(text, "UTC") ? "Z" : "\\4",
					      NULL);
	*has_date = *date;
	return g_strconcat(*date ? date : ANY_DATE, "T", strlen(minute) == 4 ? "0" : "",
			   *minute ? minute : "00:00", *second ? second : ":00", zone, NULL);
}

bool clock_parse(const char *text, struct clock_time *clock)
{
	g_autofree char *upper = g_strstrip(g_ascii_strup(text, -1));
	g_autofree char *whole = complete_time(upper, &clock->has_date);
	g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
	g_autoptr(GDateTime) zoned = g_date_time_new_from_iso8601(whole, NULL);
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, utc);

	if (!time)
		return false;
	clock->has_zone = zoned;
	clock->microseconds =
		g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time);
	return true;
}

static int64_t local_lead(int64_t microseconds)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(microseconds / G_USEC_PER_SEC);

	return time ? g_date_time_get_utc_offset(time) : 0;
}

struct clock_search {
	int64_t first, last; /* microseconds since the epoch */
	int64_t found[2];
	unsigned count;
};

static void try_instant(struct clock_search *search, int64_t time)
{
	if (search->first <= time && time <= search->last &&
	    search->count < G_N_ELEMENTS(search->found))
		search->found[search->count++] = time;
}

/* Where the clocks change, a local time comes twice or never. */
static void try_local(struct clock_search *search, int64_t local)
{
	int64_t before = local_lead(local - G_TIME_SPAN_DAY);
	int64_t after = local_lead(local + G_TIME_SPAN_DAY);

	if (local_lead(local - before) == before)
		try_instant(search, local - before);
	if (after != before && local_lead(local - after) == after)
		try_instant(search, local - after);
}

static struct short_text date_text(int64_t microseconds, const char *format)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(microseconds / G_USEC_PER_SEC);
	g_autofree char *text = g_date_time_format(time, format);

	return short_printf("%s", text);
}

static bool refuse(const struct trace *trace, const struct clock_search *search, const char *text,
		   GError **error)
{
	g_autofree char *span = g_strdup_printf(
		"%s, which runs from %s to %s", trace_summary(trace)->name,
		date_text(search->first, "%F %T").text, date_text(search->last, "%F %T %Z").text);

	if (!search->count)
		return report_fail(error, "%s is not within %s.", text, span);
	return report_fail(error, "%s comes more than once in %s. Say which, such as %s or %s.",
			   text, span, date_text(search->found[0], "%FT%T%:z").text,
			   date_text(search->found[1], "%FT%T%:z").text);
}

bool clock_find(const struct trace *trace, const struct clock_time *clock, const char *text,
		uint64_t *offset, GError **error)
{
	const struct trace_summary *summary = trace_summary(trace);
	int64_t start = (int64_t)(summary->header.wall_time / 1000);
	/* The start is printed as the second in which it lies. */
	struct clock_search search = {start - start % G_USEC_PER_SEC,
				      .last = start + (int64_t)(summary->last.time / 1000)};
	int64_t time = clock->microseconds, last = time;

	if (!clock->has_date) {
		time = time % G_TIME_SPAN_DAY + (start / G_TIME_SPAN_DAY - 1) * G_TIME_SPAN_DAY;
		last = search.last + G_TIME_SPAN_DAY;
	}
	for (; time <= last && search.count < 2; time += G_TIME_SPAN_DAY)
		(clock->has_zone ? try_instant : try_local)(&search, time);
	if (search.count != 1)
		return refuse(trace, &search, text, error);
	*offset = (uint64_t)MAX(search.found[0] - start, 0) * 1000;
	return true;
}
