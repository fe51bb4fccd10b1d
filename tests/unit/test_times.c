/* TIME beyond plain offsets and names, and the clock in long traces. */
#include <signal.h>

#include "query/replay/instant.h"
#include "report_fixture.h"
#include "rssblame.h"
#include "text/units.h"

#define SECONDS(count) ((uint64_t)((count)*1000) * 1000000)
#define HOURS(count) SECONDS((count)*3600)
/* Central Europe, as a rule that needs no zone files. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

/* It maps and fills a page 90 seconds in, and ends after `length`. */
static struct builder *build_trace(const char *start, uint64_t length)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(start, NULL);
	struct builder *builder = builder_create(TARGET_COMMAND);

	trace_write_wall_time(builder->writer, g_date_time_to_unix(time) * NS_PER_SECOND +
						       g_date_time_get_microsecond(time) * 1000ULL);
	builder->time = SECONDS(90);
	build_map(builder, "f", 16, 1);
	build_fill(builder, "f", 16, 1);
	builder->time = length;
	BUILD(builder, CHANGE_TICK);
	return builder;
}

static void assert_time(struct builder *builder, const char *text, uint64_t expected)
{
	g_autofree char *options = g_strdup_printf("--format json --from '%s'", text);
	g_autofree char *field = g_strdup_printf("\"from\": %s,", seconds_text(expected).text);

	assert_prints(builder, command_history, options, field);
}

TEST(a_word_or_a_mark_can_be_shifted)
{
	g_autoptr(Builder) builder = build_trace("2026-03-01T03:11:00+01", SECONDS(100));
	g_autofree char *longest = g_strnfill(RSSBLAME_MARK_MAX, 'x');
	g_autofree char *shifted = g_strconcat("@", longest, "-1s", NULL);
	const char *names[] = {"warm", "warm", "warm-1s", "c++", longest};

	for (unsigned i = 0; i < G_N_ELEMENTS(names); i++) {
		builder->time = SECONDS(110 + 10 * i);
		build_mark(builder, names[i]);
	}
	assert_time(builder, "1m30s", SECONDS(90));
	assert_time(builder, "start+2", SECONDS(2));
	assert_time(builder, " END - 1m5s\r\n", SECONDS(85));
	assert_time(builder, "peak-1ms", SECONDS(90));
	assert_time(builder, "@warm+2s", SECONDS(112));
	assert_time(builder, "@warm#2 - 500ms", SECONDS(119.5));
	assert_time(builder, "@warm-1s", SECONDS(130));
	assert_time(builder, "@warm-1s-1s", SECONDS(129));
	assert_time(builder, "@c++", SECONDS(140));
	assert_time(builder, "@c+++1s", SECONDS(141));
	assert_time(builder, shifted, SECONDS(149));
	assert_folded(builder, "--at peak-1ms", "");
	assert_folded(builder, "--at peak+0s", "app;f 1\n");
	assert_report_fails(builder, "--at @warm-2", 1, "has no mark @warm-2.");
	assert_report_fails(builder, "--at @cold+2s", 1, "has no mark @cold.");
	assert_report_fails(builder, "--at end-1h", 1, "end-1h is before its start");
	assert_report_fails(builder, "--at end+1s", 1, "end+1s is past its end");
	assert_report_fails(builder, "--at oom-1s", 1, "no OOM kill");
}

TEST(what_is_no_time_is_refused)
{
	static const char *const bad[] = {
		"",	 "@",	  "-5s",   "end-",   "end--5s",	   "end-5x",	     "soon+1s",
		"25:00", "03:60", "3:1",   "03:12:", "2026-02-30", "2026-03-01T03:", "03:12 PM",
		"1h30",	 "\xff",  "03:12+"};
	struct time_spec spec;

	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		if (time_parse(bad[i], &spec, NULL))
			fail_msg("'%s' was taken", bad[i]);
}

TEST(the_clock_is_local_unless_a_zone_is_given)
{
	static const char *const forms[] = {"03:12",
					    " 3:12:00\r\n",
					    "02:12 utc",
					    "2026-03-01 03:12",
					    "2026-03-01t03:12:00",
					    "2026-03-01T02:12:00Z",
					    "20260301T031200",
					    "2026-02-28T21:12-05",
					    "2026-03-01 07:42:00 +0530"};
	g_autoptr(Builder) builder = build_trace("2026-03-01T03:11:00.25+01", SECONDS(200));

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		assert_time(builder, forms[i], SECONDS(59.75));
	assert_time(builder, "03:12:40.5", SECONDS(100.25));
	assert_time(builder, "03:11:00", 0);
	assert_report_fails(builder, "--at 03:15", 1,
			    "which runs from 2026-03-01 03:11:00 to 2026-03-01 03:14:20 CET.");
	assert_report_fails(builder, "--at 03:10:59", 1, "03:10:59 is not within");
	assert_report_fails(builder, "--at 2026-03-02T03:12", 1, "is not within");
	assert_report_fails(builder, "--at 0001-01-01", 1, "is not within");
	assert_report_fails(builder, "--at 9999-12-31T23:59", 1, "is not within");
}

TEST(a_time_of_day_must_come_once)
{
	g_autoptr(Builder) days = build_trace("2026-03-01T22:00:00+01", HOURS(30));
	g_autoptr(Builder) autumn = build_trace("2026-10-25T01:00:00+02", HOURS(5));
	g_autoptr(Builder) spring = build_trace("2026-03-29T01:00:00+01", HOURS(5));

	assert_time(days, "12:00", HOURS(14));
	assert_time(days, "2026-03-02", HOURS(2));
	assert_time(days, "2026-03-03 03:00", HOURS(29));
	assert_report_fails(days, "--at 03:00", 1,
			    "such as 2026-03-02T03:00:00+01:00 or 2026-03-03T03:00:00+01:00.");
	assert_time(autumn, "03:00", HOURS(3));
	assert_time(autumn, "2026-10-25T02:30:00+01:00", HOURS(2.5));
	assert_report_fails(autumn, "--at 02:30", 1,
			    "such as 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00.");
	assert_time(spring, "03:00", HOURS(1));
	assert_report_fails(spring, "--at 02:30", 1, "is not within");
}

TEST(a_length_that_was_rounded_up_can_be_typed_back)
{
	g_autoptr(Builder) builder = build_trace("2026-03-01T03:11:00+01", 99996000000);

	assert_prints(builder, command_info, "", "for 100.00 s");
	assert_time(builder, "100.00 s", 99996000000);
	assert_report_fails(builder, "--at 100.01", 1, "past its end");
}

TEST(long_traces_are_shown_by_the_clock)
{
	g_autoptr(Builder) brief = build_trace("2026-03-01T23:59:00.25+01", SECONDS(599));
	g_autoptr(Builder) night = build_trace("2026-03-01T23:59:00.25+01", SECONDS(600));
	g_autoptr(Builder) days = build_trace("2026-03-01T23:59:00.25+01", HOURS(48));

	assert_prints(brief, command_history, "", "\n  90.001000     100");
	assert_prints(night, command_history, "", "           TIME     PID");
	assert_prints(night, command_history, "", "\n00:00:30.251000     100");
	assert_time(night, "00:00:30.251000", 90001000000);
	assert_prints(days, command_history, "", "\n2026-03-02 00:00:30.251000     100");
	assert_time(days, "2026-03-02 00:00:30.251000", 90001000000);
	assert_prints(brief, command_maps, "--owners", " 90.000000  f (app.c:7)");
	assert_prints(night, command_maps, "--owners", " 90.000000  00:00:30  f (app.c:7)");
	assert_prints(night, command_info, "", "Clock:     23:59:00 to 00:09:00");
	build_mark(night, "late");
	assert_prints(night, command_info, "", " 00:09:00       100  @late\n");
	BUILD(night, CHANGE_CRASH, .crash = {SIGSEGV, SEGV_MAPERR, 8});
	assert_report_has(night, "", "died of SIGSEGV at 00:09:00");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_word_or_a_mark_can_be_shifted),
		cmocka_unit_test(what_is_no_time_is_refused),
		cmocka_unit_test(the_clock_is_local_unless_a_zone_is_given),
		cmocka_unit_test(a_time_of_day_must_come_once),
		cmocka_unit_test(a_length_that_was_rounded_up_can_be_typed_back),
		cmocka_unit_test(long_traces_are_shown_by_the_clock),
	};

	g_setenv("TZ", ZONE, TRUE);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
