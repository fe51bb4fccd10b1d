#include "text/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "text/error.h"
#include "trace/reader.h"

#define DIGITS "0123456789."
#define LONG_TRACE (600 * NS_PER_SECOND)
/* From here on, a time of day may come twice. A day on which the clocks go forward is short. */
#define SHORTEST_DAY (NS_PER_SECOND * 3600 * 23)

struct unit {
	const char *names[5];
	uint64_t factor;
};

struct quantity {
	const char *name, *examples;
	const struct unit *units; /* ends in a factor of 0 */
	bool has_parts;		  /* as in "1h30m" */
};

static const struct quantity size = {
	"size",
	"4096, 512K, 5MiB or 1.5g",
	(const struct unit[]){
		{{"", "b"}, 1},
		{{"k", "kb", "ki", "kib"}, UINT64_C(1) << 10},
		{{"m", "mb", "mi", "mib"}, UINT64_C(1) << 20},
		{{"g", "gb", "gi", "gib"}, UINT64_C(1) << 30},
		{{"t", "tb", "ti", "tib"}, UINT64_C(1) << 40},
		{{NULL}, 0},
	},
	false,
};

static const struct quantity duration = {
	"duration",
	"12, 1.5s, 200ms or 1h30m",
	(const struct unit[]){
		{{"ns"}, 1},
		{{"us", "µs"}, 1000},
		{{"ms"}, 1000000},
		{{"", "s", "sec"}, NS_PER_SECOND},
		{{"m", "min"}, 60 * NS_PER_SECOND},
		{{"h"}, 3600 * NS_PER_SECOND},
		{{"d"}, 86400 * NS_PER_SECOND},
		{{NULL}, 0},
	},
	true,
};

static uint64_t factor_of(const struct quantity *quantity, const char *name)
{
	for (const struct unit *unit = quantity->units; unit->factor; unit++)
		if (g_strv_contains(unit->names, name))
			return unit->factor;
	return 0;
}

/* Reads a number and its unit, and steps past them. Returns the unit's factor, or 0. */
static uint64_t parse_part(const struct quantity *quantity, const char **text, long double *amount)
{
	/* Cut first, or strtold() would take exponents and hexadecimal too. */
	g_autofree char *number = g_strndup(*text, strspn(*text, DIGITS));
	const char *after = *text + strlen(number);
	g_autofree char *unit = g_strndup(after, strcspn(after, DIGITS));
	char *rest;

	*text = after + strlen(unit);
	*amount = strtold(number, &rest);
	return *number && !*rest ? factor_of(quantity, g_strstrip(unit)) : 0;
}

static bool parse(const struct quantity *quantity, const char *text, uint64_t *value,
		  GError **error)
{
	g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
	const char *rest = lower;
	int last = *lower ? lower[strlen(lower) - 1] : 0;
	long double sum = 0, amount;
	uint64_t factor = parse_part(quantity, &rest, &amount);

	/* "1h30" does not mean 30 seconds. */
	while (factor && *rest && quantity->has_parts && g_ascii_isalpha(last)) {
		uint64_t larger = factor;

		sum += amount * factor;
		factor = parse_part(quantity, &rest, &amount);
		factor = factor < larger ? factor : 0;
	}
	if (!factor || *rest)
		return usage_fail(error, "'%s' is not a %s. Write it like %s.", text,
				  quantity->name, quantity->examples);
	sum = roundl(sum + amount * factor);
	if (sum > INT64_MAX)
		return usage_fail(error, "'%s' is too large a %s.", text, quantity->name);
	*value = (uint64_t)sum;
	return true;
}

bool size_parse(const char *text, uint64_t *bytes, GError **error)
{
	return parse(&size, text, bytes, error);
}

bool duration_parse(const char *text, uint64_t *nanoseconds, GError **error)
{
	return parse(&duration, text, nanoseconds, error);
}

struct short_text short_printf(const char *format, ...)
{
	struct short_text result;
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(result.text, sizeof(result.text), format, arguments);
	va_end(arguments);
	return result;
}

struct short_text size_text(int64_t bytes)
{
	static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
	double amount = (double)bytes;
	unsigned unit = 0;

	for (; fabs(amount) >= 1023.95; unit++)
		amount /= 1024;
	return short_printf("%.*f %s", unit >= 2, amount, names[unit]);
}

struct short_text signed_size_text(int64_t bytes)
{
	return short_printf("%s%s", bytes > 0 ? "+" : "", size_text(bytes).text);
}

struct short_text duration_text(uint64_t nanoseconds)
{
	uint64_t seconds = nanoseconds / NS_PER_SECOND;

	if (!nanoseconds)
		return short_printf("0 s");
	if (nanoseconds < 1000000)
		return short_printf("%" PRIu64 " us", nanoseconds / 1000);
	if (!seconds)
		return short_printf("%.1f ms", (double)nanoseconds / 1e6);
	if (seconds < 120)
		return short_printf("%.2f s", (double)nanoseconds / 1e9);
	if (seconds < 3600)
		return short_printf("%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
	return short_printf("%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds / 60 % 60);
}

struct short_text seconds_text(uint64_t nanoseconds)
{
	return short_printf("%" PRIu64 ".%09" PRIu64, nanoseconds / NS_PER_SECOND,
			    nanoseconds % NS_PER_SECOND);
}

bool time_is_by_clock(const struct trace *trace)
{
	const struct trace_summary *summary = trace_summary(trace);

	return summary->header.wall_time && summary->last.time >= LONG_TRACE;
}

struct short_text clock_text(const struct trace *trace, uint64_t time)
{
	const struct trace_summary *summary = trace_summary(trace);
	g_autoptr(GDateTime) local = g_date_time_new_from_unix_local(
		(gint64)((summary->header.wall_time + time) / NS_PER_SECOND));
	g_autofree char *text =
		g_date_time_format(local, summary->last.time >= SHORTEST_DAY ? "%F %T" : "%T");

	return short_printf("%s", text);
}

struct short_text time_text(const struct trace *trace, uint64_t time)
{
	return time_is_by_clock(trace) ? clock_text(trace, time) : duration_text(time);
}

uint64_t round_step(uint64_t first, uint64_t last, unsigned count)
{
	static const unsigned factors[] = {1, 2, 5};

	for (uint64_t power = 1000;; power *= 10) {
		for (size_t i = 0; i < G_N_ELEMENTS(factors); i++) {
			uint64_t step = power * factors[i];

			if (last / step - first / step < count)
				return step;
		}
	}
}
