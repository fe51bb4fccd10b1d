/* The text, folded and JSON forms of `report`, `info`, and where they are written. */
#include "report_fixture.h"

#include <glib/gstdio.h>

#include "cli/commands.h"

#define MIB UINT64_C(256) /* in pages */

static unsigned count_lines(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	return g_strv_length(lines) - 1;
}

TEST(the_text_leads_with_the_answer_and_fits_a_screen)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(Outcome) outcome = {0};

	build_fill(builder, "main;load;libc.so.6!__memset_avx2", 1000, 20 * MIB);
	build_fill(builder, "main;reload;load;libc.so.6!malloc;libc.so.6!", 20000, 10 * MIB);
	BUILD(builder, CHANGE_FILL, KIND_FILE, PAGE_RANGE(100, 3 * MIB), .stack = STACK_EXEC);
	for (unsigned i = 0; i < 40; i++) {
		g_autofree char *frames = g_strdup_printf("main;small%u", i);

		build_fill(builder, frames, 50000 + i, 1);
	}
	assert_true(trace_writer_finish(builder->writer, NULL));
	outcome = run_report(builder, "");
	assert_true(g_str_has_prefix(outcome.out, "Peak RSS"));
	assert_has(outcome.out, "33.2 MiB (anon 30.2 MiB, file 3.0 MiB, shmem 0 B)\n");
	assert_has(outcome.out, "30.0 MiB  90.5%  load (app.c:7) via memset from main, reload\n");
	assert_has(outcome.out, "128 KiB   0.4%  32 more\n");
	assert_has(outcome.out, "No owner: 3.0 MiB (9.0%)");
	assert_true(g_str_has_suffix(outcome.out, " --at peak --by map\n"));
	assert_in_range(count_lines(outcome.out), 10, 24);
	assert_string_equal(outcome.err, "");
}

TEST(the_text_points_out_what_the_ledger_proves)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(Outcome) hidden = {0};

	build_map(builder, "reserve", 1 << 20, 1024 * MIB);
	BUILD(builder, CHANGE_FILL, PAGE_RANGE(1 << 20, 4 * MIB), .flags = PAGES_HUGE,
	      .stack = build_stack(builder, "table"));
	BUILD(builder, CHANGE_FLAG, PAGE_RANGE(1 << 20, MIB), .flags = PAGES_LAZY_FREE);
	assert_report_has(builder, "--at end", "Huge pages: 4.0 MiB came as huge pages, in table");
	assert_report_has(builder, "--at end", "1.0 MiB went to MADV_FREE but is still resident");
	assert_report_has(builder, "--at end",
			  "1.0 GiB of address space had only 4.0 MiB resident, in reserve");
	assert_report_has(builder, "--metric virtual", "had no resident page at that instant");
	hidden = run_report(builder, "--at end --ignore table");
	assert_lacks(hidden.out, "Huge");
}

TEST(every_format_states_losses_and_incompleteness)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);

	build_everything(builder);
	assert_report_has(builder, "", "lost 2 events (2%)");
	assert_report_has(builder, "", "The trace is incomplete");
	assert_report_has(builder, "", "the OOM killer killed app (PID 100)");
	assert_report_has(builder, "", " at oom (");
	assert_report_has(builder, "--format json", "\"lost_stacks\": 1");
	assert_report_has(builder, "--format json", "\"complete\": false");
	assert_report_fails(builder, "--format folded", 0, "warning: The recorder lost 2 events");
}

TEST(dropped_marks_are_not_called_lost_pages)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(Outcome) outcome = {0};

	BUILD(builder, CHANGE_LOSS, .loss = {.events = 7, .received = 91, .marks = 7});
	outcome = run_report(builder, "");
	assert_has(outcome.out, "dropped 7 marks");
	assert_lacks(outcome.out, "--buffer");
	BUILD(builder, CHANGE_LOSS, .loss.events = 2);
	assert_report_has(builder, "", "lost 2 events (2%)");
	assert_report_has(builder, "--format json", "\"lost_events\": 9");
}

TEST(a_large_truncated_share_points_to_the_stack_size)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	struct trace_stack cut = {.parent = STACK_TRUNCATED,
				  .location = trace_write_location(builder->writer, 0, 1)};
	g_auto(Outcome) outcome = {0};

	BUILD(builder, CHANGE_FILL, PAGE_RANGE(0, MIB),
	      .stack = trace_write_stack(builder->writer, &cut));
	build_fill(builder, "main", MIB, 3 * MIB);
	assert_report_has(builder, "", "Truncated: 1.0 MiB (25.0%)");
	assert_report_has(builder, "", "--stack-size");
	build_fill(builder, "main", 4 * MIB, 16 * MIB);
	outcome = run_report(builder, "");
	assert_lacks(outcome.out, "--stack-size");
}

TEST(an_idle_attach_shows_what_is_resident_in_the_text_only)
{
	g_autoptr(Builder) builder = builder_create(TARGET_PIDS);
	g_auto(Outcome) asked = {0}, grown = {0};

	BUILD(builder, CHANGE_MAP, PAGE_RANGE(0, 8 * MIB), .stack = STACK_BEFORE_TRACING,
	      .region.flags = REGION_HEAP);
	BUILD(builder, CHANGE_FILL, PAGE_RANGE(0, 4 * MIB), .stack = STACK_BEFORE_TRACING,
	      .flags = PAGES_BASELINE);
	BUILD(builder, CHANGE_READY);
	assert_report_has(builder, "", "Nothing grew");
	assert_report_has(builder, "", "4.0 MiB 100.0%  [before tracing] [heap]");
	assert_report_has(builder, "--format json", "\"metric\": \"growth\"");
	assert_folded(builder, "", "");
	asked = run_report(builder, "--metric growth");
	assert_lacks(asked.out, "[heap]");
	build_fill(builder, "tick", 4 * MIB, 1);
	assert_report_has(builder, "", "Resident at end");
	build_fill(builder, "load", 5 * MIB, MIB);
	grown = run_report(builder, "");
	assert_lacks(grown.out, "Resident at end");
}

TEST(json_gives_frames_and_what_top_left_out)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);

	build_fill(builder, "main;libc.so.6!", 100, 2);
	build_fill(builder, "main", 200, 1);
	assert_report_has(
		builder, "--format json --top 1",
		"{\"bytes\": 8192, \"kind\": \"anon\", \"comm\": \"app\", \"call_site\": 0, "
		"\"frames\": [{\"name\": \"main\", \"file\": \"src/app.c\", \"line\": 7, "
		"\"module\": \"/bin/app\"}, {\"name\": \"libc.so.6+0x1a2b\", "
		"\"module\": \"/lib/libc.so.6\"}]}\n  ],\n  \"omitted_bytes\": 4096\n}\n");
}

TEST(hostile_names_stay_text)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(Outcome) text = {0};

	build_rename(builder, "a;b\n\033[2J", NULL);
	build_fill(builder, "\"<b>\xff\xc2\x9b;worker 2", 100, 1);
	assert_folded(builder, "", "a:b  [2J;\"<b>\xef\xbf\xbd ;worker_2 1\n");
	assert_report_has(builder, "--format json", "\"\\\"\\u003cb\\u003e\xef\xbf\xbd\\u009b\"");
	text = run_report(builder, "--by process");
	assert_lacks(text.out, "\033");
	assert_true(g_utf8_validate(text.out, -1, NULL));
}

TEST(info_lists_processes_and_marks)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(Outcome) text = {0}, json = {0};

	build_everything(builder);
	assert_true(trace_writer_finish(builder->writer, NULL));
	text = run_on_path(command_info, builder->path, "");
	assert_has(text.out, "exit 0    tool");
	assert_has(text.out, "OOM kill  app");
	assert_has(text.out, "100  @loaded\n");
	json = run_on_path(command_info, builder->path, "--format json");
	assert_has(json.out, "\"complete\": true");
	assert_has(json.out, "\"lost_events\": 2");
	assert_has(json.out, "\"audit_corrected_bytes\": 262144");
	assert_has(json.out, "\"pid\": 102, \"process\": \"102\", \"parent\": \"100\"");
	assert_has(json.out, "\"peak_rss\": 1146880");
}

static void assert_file_has(const char *path, const char *part)
{
	g_autofree char *text = NULL;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	assert_has(text, part);
}

TEST(an_output_file_appears_whole_or_not_at_all)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
	g_autofree char *path = g_build_filename(folder, "out.JSON", NULL);
	g_autofree char *good = g_strconcat("-o ", path, NULL);
	g_autofree char *bad = g_strconcat("--at @missing -o ", path, NULL);
	g_autofree char *onto_trace = g_strconcat("-o ", builder->path, NULL);
	g_autofree char *onto_rules = g_strconcat(good, " --suppress ", path, NULL);

	build_fill(builder, "main", 100, 1);
	assert_report_has(builder, good, "");
	assert_report_fails(builder, bad, 1, "no mark");
	assert_file_has(path, "\"total_bytes\": 4096");
	assert_report_fails(builder, onto_trace, 1, "is a trace");
	assert_true(g_file_set_contents(path, "# rules\n", -1, NULL));
	assert_report_fails(builder, onto_rules, 1, "is an input");
	assert_file_has(path, "# rules");
	assert_report_fails(builder, "-o /dev/full", 1, "No space left");
	assert_int_equal(g_unlink(path), 0);
	assert_int_equal(g_rmdir(folder), 0);
}

TEST(the_default_report_of_an_attach_shows_an_oom_victim_at_the_kill)
{
	g_autoptr(Builder) builder = builder_create(TARGET_CGROUP);

	BUILD(builder, CHANGE_READY);
	build_fork(builder, 2, 101, "hog");
	build_fill(builder, "eat", 0, 4 * MIB);
	BUILD(builder, CHANGE_OOM);
	build_exit(builder);
	assert_report_has(builder, "", "Resident at oom (4.0 ms)");
	assert_report_has(builder, "", "4.0 MiB 100.0%  eat");
	assert_report_has(builder, "--format json", "\"metric\": \"growth\"");
	assert_report_has(builder, "--metric growth", "No stack differs");
	assert_report_has(builder, "--pid 100", "Nothing grew");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_text_leads_with_the_answer_and_fits_a_screen),
		cmocka_unit_test(the_text_points_out_what_the_ledger_proves),
		cmocka_unit_test(every_format_states_losses_and_incompleteness),
		cmocka_unit_test(dropped_marks_are_not_called_lost_pages),
		cmocka_unit_test(a_large_truncated_share_points_to_the_stack_size),
		cmocka_unit_test(an_idle_attach_shows_what_is_resident_in_the_text_only),
		cmocka_unit_test(json_gives_frames_and_what_top_left_out),
		cmocka_unit_test(hostile_names_stay_text),
		cmocka_unit_test(info_lists_processes_and_marks),
		cmocka_unit_test(an_output_file_appears_whole_or_not_at_all),
		cmocka_unit_test(the_default_report_of_an_attach_shows_an_oom_victim_at_the_kill),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
