/* `timeline` on built traces. tests/live/test_history.c holds it against /proc/PID/statm. */
#include "report_fixture.h"
#include "text/units.h"

/* 100 pages come and go between 10 and 20 ms. */
static struct builder *build_spike(void)
{
	struct builder *builder = builder_create(TARGET_COMMAND);

	build_map(builder, "main", 100, 200);
	BUILD(builder, CHANGE_MAP, PAGE_RANGE(400, 50),
	      .region.flags = REGION_WRITE | REGION_SHARED);
	BUILD(builder, CHANGE_MAP, PAGE_RANGE(500, 2), .region.flags = REGION_GROWS_DOWN);
	BUILD(builder, CHANGE_MAP, PAGE_RANGE(0xffffffffff600, 1), .region.flags = REGION_EXEC);
	BUILD(builder, CHANGE_FILL, KIND_SHMEM, PAGE_RANGE(400, 25));
	builder->time = 12000000;
	build_fill(builder, "main", 100, 100);
	build_drop(builder, "main", 100, 100);
	builder->time = 25000000;
	BUILD(builder, CHANGE_ALTER, PAGE_RANGE(250, 50), .region.flags = REGION_READ);
	BUILD(builder, CHANGE_SWAP, .amount.pages = 1);
	build_mark(builder, "=1,2");
	builder->time = 32000000;
	BUILD(builder, CHANGE_TICK);
	return builder;
}

TEST(csv_has_steps_marks_and_the_peaks_between_them)
{
	g_autoptr(Builder) builder = build_spike();

	assert_prints(builder, command_timeline, "--every 10ms --format csv",
		      "time,rss_bytes,anon_bytes,file_bytes,shmem_bytes,swap_bytes,virt_bytes,"
		      "data_bytes,code_bytes,shr_bytes,peak_rss_bytes,processes,event,mark\n"
		      "0.000000000,0,0,0,0,0,0,0,0,0,0,0,step,\n"
		      "0.010000000,102400,0,0,102400,0,1032192,827392,0,102400,102400,1,step,\n"
		      "0.020000000,102400,0,0,102400,0,1032192,827392,0,102400,512000,1,step,\n"
		      "0.027000000,102400,0,0,102400,4096,1032192,622592,0,102400,102400,1,mark,"
		      "\"'=1,2\"\n"
		      "0.030000000,102400,0,0,102400,4096,1032192,622592,0,102400,102400,1,step,\n"
		      "0.032000000,102400,0,0,102400,4096,1032192,622592,0,102400,102400,1,end,\n");
}

TEST(a_fork_inherits_data_and_adds_to_the_sums)
{
	g_autoptr(Builder) builder = build_spike();

	build_fork(builder, 2, 200, "app");
	assert_prints(builder, command_timeline, "--pid 200 --format json",
		      "\"virt_bytes\": 1032192, \"data_bytes\": 622592");
	assert_prints(builder, command_timeline, "--format json",
		      "\"virt_bytes\": 2064384, \"data_bytes\": 1245184");
	assert_prints(builder, command_timeline, "", "sums over up to 2 processes");
}

TEST(the_chart_keeps_a_spike_that_no_row_hits)
{
	g_autoptr(Builder) builder = build_spike();

	assert_prints(builder, command_timeline, "", "   500 KiB |                   ###\n");
	assert_prints(builder, command_timeline, "", "-^----------\n");
	assert_prints(builder, command_timeline, "", " @=1,2\n");
}

/* RSS is highest while an idle fork lives. Real memory is highest later, with half in swap. */
TEST(the_text_has_the_peak_of_real_memory_and_scripts_that_of_rss)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);

	build_fill(builder, "main", 100, 4096);
	build_fork(builder, 2, 200, "app");
	build_exit(builder);
	build_switch(builder, 1);
	BUILD(builder, CHANGE_DROP, PAGE_RANGE(100, 3072), .flags = PAGES_SWAPPED);
	BUILD(builder, CHANGE_SWAP, .amount.pages = 3072);
	builder->time = NS_PER_SECOND;
	build_fill(builder, "main", 10000, 2048);
	assert_prints(builder, command_timeline, "", "Peak real memory, at 1.00 s: 24.0 MiB\n");
	assert_prints(builder, command_timeline, "", " 12.0 MiB in RAM and 12.0 MiB in swap");
	assert_prints(builder, command_timeline, "", "  24.0 MiB |  ");
	assert_prints(builder, command_timeline, "", "~~~~~~~~\n  12.0 MiB |");
	assert_prints(builder, command_timeline, "", "      24576  12288  12288");
	assert_prints(builder, command_timeline, "--format csv", ",33554432,1,step,\n");
	assert_prints(builder, command_timeline, "--format json",
		      "\"footprint_bytes\": 25165824, \"proportional_bytes\": 12582912, "
		      "\"real_bytes\": 25165824");
}

TEST(a_step_that_is_too_short_is_refused)
{
	g_autoptr(Builder) builder = build_spike();

	assert_complains(builder, command_timeline, "--every 0", 2, "longer than 0");
	assert_complains(builder, command_timeline, "--every 1ns", 1, "more than 1000000 rows");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(csv_has_steps_marks_and_the_peaks_between_them),
		cmocka_unit_test(a_fork_inherits_data_and_adds_to_the_sums),
		cmocka_unit_test(the_chart_keeps_a_spike_that_no_row_hits),
		cmocka_unit_test(the_text_has_the_peak_of_real_memory_and_scripts_that_of_rss),
		cmocka_unit_test(a_step_that_is_too_short_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
