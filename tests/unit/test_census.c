/* The verdict from a series of censuses, and their way through a trace. */
#include "query/census/processes.h"
#include "report/census/words.h"
#include "report_fixture.h"

#define MIB (INT64_C(1) << 20)
#define MOST_CENSUSES 8
#define SERIES(...)                                                                                \
	(const int[MOST_CENSUSES])                                                                 \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}

/* In MiB, for each second until `sessions` is 0. The others may be NULL. */
struct course {
	const int *sessions, *table, *free, *outside, *swapped;
};

static int64_t bytes_at(const int *series, unsigned second)
{
	return series ? series[second] * MIB : 0;
}

static GPtrArray *censuses_of(struct course course)
{
	GPtrArray *censuses = g_ptr_array_new_with_free_func((GDestroyNotify)census_destroy);

	for (unsigned second = 0; course.sessions[second]; second++) {
		struct census *census = census_create();
		int64_t sessions = bytes_at(course.sessions, second),
			table = bytes_at(course.table, second);
		int64_t *bytes = census->bytes[ALLOCATOR_GLIBC];

		census->process = census->space = 1;
		census->time = second * NS_PER_SECOND;
		bytes[HEAP_LIVE] = bytes[HEAP_ALLOCATED] = sessions + table;
		bytes[HEAP_FREE] = bytes_at(course.free, second);
		census->anonymous = census_resident(census) + bytes_at(course.outside, second);
		census->swapped = bytes_at(course.swapped, second);
		census_add_group(census,
				 (struct census_group){"Session", 128, sessions / 128, sessions});
		if (table)
			census_add_group(census, (struct census_group){"", table, 1, table});
		g_ptr_array_add(censuses, census);
	}
	return censuses;
}

static void assert_says(const char *words, struct course course)
{
	g_autoptr(GPtrArray) censuses = censuses_of(course);
	g_autoptr(HeapContents) contents = heap_contents_create(censuses);
	g_autofree char *verdict = census_verdict(contents, "app");

	if (!strstr(verdict, words))
		fail_msg("no '%s' in: %s", words, verdict);
}

#define ASSERT_SAYS(words, ...) assert_says(words, (struct course){.sessions = __VA_ARGS__})

TEST(a_leak_is_growing)
{
	ASSERT_SAYS("gains 1.0 MiB/s in Session objects", SERIES(400, 401, 402, 403, 404));
	ASSERT_SAYS("as far as two censuses tell", SERIES(400, 402));
	ASSERT_SAYS("Growing:", SERIES(40, 42, 44, 46), .free = SERIES(60, 58, 56, 54));
}

TEST(the_largest_holder_may_rise_slowly)
{
	for (unsigned count = 3; count <= 6; count += 3) {
		g_autoptr(GPtrArray) censuses = censuses_of(
			(struct course){.sessions = SERIES(400, 400, 400, 400, 400, 400)});
		g_autoptr(HeapContents) contents = NULL;

		g_ptr_array_set_size(censuses, (int)count);
		for (guint i = 0; i < count; i++) {
			struct census *census = censuses->pdata[i];

			census->bytes[ALLOCATOR_GLIBC][HEAP_LIVE] += i * 5000;
			g_array_index(census->groups, struct census_group, 0).bytes += i * 5000;
		}
		contents = heap_contents_create(censuses);
		assert_int_equal(contents->verdict, count == 3 ? TREND_SHORT : TREND_GROWING);
	}
}

TEST(a_table_that_doubles_does_not_lead)
{
	ASSERT_SAYS("in Session objects", SERIES(400, 402), .table = SERIES(8, 16));
	ASSERT_SAYS("in blocks of 20.0 MiB", SERIES(400, 400, 400), .table = SERIES(8, 14, 20));
}

TEST(a_class_leads_the_blocks_that_it_owns)
{
	g_autoptr(GPtrArray) censuses = censuses_of((struct course){.sessions = SERIES(40, 42)});

	for (int64_t owned = 3; owned <= 8; owned += 5) {
		g_autoptr(HeapContents) contents = NULL;
		struct census *last = censuses->pdata[1];

		g_array_set_size(last->groups, 1);
		census_add_group(last,
				 (struct census_group){"str", 64, 2 * MIB / 128, owned * MIB});
		last->bytes[ALLOCATOR_GLIBC][HEAP_LIVE] = (42 + owned) * MIB;
		contents = heap_contents_create(censuses);
		assert_string_equal(heap_group_at(contents->rows, 0)->type,
				    owned == 3 ? "Session" : "str");
		assert_int_equal(contents->blocks_per_owner, owned != 3);
	}
}

TEST(a_wave_and_a_full_cache_are_not)
{
	ASSERT_SAYS("Steady:", SERIES(40, 50, 41, 49, 44));
	ASSERT_SAYS("and then stopped", SERIES(40, 45, 50, 55, 55, 55));
	ASSERT_SAYS("too soon", SERIES(40, 40, 40, 40, 50));
	ASSERT_SAYS("too soon", SERIES(40, 44), .free = SERIES(8, 4));
}

TEST(free_space_that_is_kept_is_fragmentation)
{
	ASSERT_SAYS("Fragmented: 30.0 MiB", SERIES(40), .free = SERIES(30));
	ASSERT_SAYS("Fragmented:", SERIES(400, 401, 402), .free = SERIES(0, 20, 40));
	ASSERT_SAYS("In use: 25%", SERIES(1), .free = SERIES(3));
}

TEST(what_it_cannot_see_gets_no_verdict)
{
	ASSERT_SAYS("by 8.0 MiB/s, lies outside", SERIES(40, 41, 42), .outside = SERIES(0, 8, 16));
	ASSERT_SAYS("is outside it", SERIES(40, 40), .outside = SERIES(400, 400));
	ASSERT_SAYS("is in swap", SERIES(40, 40), .swapped = SERIES(20, 40));
}

TEST(a_window_of_a_trace_has_its_own_censuses)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_autoptr(GPtrArray) censuses =
		censuses_of((struct course){.sessions = SERIES(40, 41, 43, 47)});
	g_autoptr(Trace) trace = NULL;
	g_autoptr(Selection) selection = NULL;
	const int64_t windows[][3] = {{0, 3, 7}, {1, 2, 2}, {0, 0, 0}};

	for (guint i = 0; i < censuses->len; i++)
		trace_write_census(builder->writer, censuses->pdata[i]);
	builder->time = 2900000000;
	BUILD(builder, CHANGE_TICK);
	trace = builder_open(builder);
	selection = selection_create(trace, NULL, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(windows); i++) {
		g_autoptr(GArray) heaps = process_heaps(
			trace, selection, (struct instant){0, windows[i][0] * NS_PER_SECOND},
			(struct instant){0, windows[i][1] * NS_PER_SECOND});
		const struct heap_group *row =
			heap_group_at(leading_heap(heaps)->contents->rows, 0);

		assert_string_equal(row->type, "Session");
		assert_int_equal(row->grown_bytes, windows[i][2] * MIB);
	}
}

TEST(a_heap_whose_end_was_not_read_is_not_called_steady)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_autoptr(GPtrArray) censuses = censuses_of((struct course){.sessions = SERIES(40, 40)});

	build_fill(builder, "main;load", 0, 40 * MIB / PAGE_BYTES);
	for (guint i = 0; i < censuses->len; i++)
		trace_write_census(builder->writer, censuses->pdata[i]);
	builder->time = 2 * NS_PER_SECOND;
	BUILD(builder, CHANGE_TICK);
	assert_report_has(builder, "--format json", "\"verdict\": \"steady\",\n    \"live_bytes\"");
	build_exit(builder);
	assert_report_has(builder, "--format json",
			  "\"verdict\": \"unknown\",\n    \"live_bytes\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_leak_is_growing),
		cmocka_unit_test(the_largest_holder_may_rise_slowly),
		cmocka_unit_test(a_table_that_doubles_does_not_lead),
		cmocka_unit_test(a_class_leads_the_blocks_that_it_owns),
		cmocka_unit_test(a_wave_and_a_full_cache_are_not),
		cmocka_unit_test(free_space_that_is_kept_is_fragmentation),
		cmocka_unit_test(what_it_cannot_see_gets_no_verdict),
		cmocka_unit_test(a_window_of_a_trace_has_its_own_censuses),
		cmocka_unit_test(a_heap_whose_end_was_not_read_is_not_called_steady),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
