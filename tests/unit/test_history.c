/* `history` and the explanation of crashes, on built traces. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#include "report_fixture.h"

static void build_call(struct builder *builder, const char *frames, enum call_name name,
		       uint64_t first, uint64_t count)
{
	BUILD(builder, CHANGE_CALL, .stack = build_stack(builder, frames), PAGE_RANGE(first, count),
	      .call = {name, {first * PAGE_BYTES, count * PAGE_BYTES}});
}

static void build_munmap(struct builder *builder, const char *frames, uint64_t first,
			 uint64_t count)
{
	build_drop(builder, frames, first, count);
	BUILD(builder, CHANGE_UNMAP, .stack = build_stack(builder, frames),
	      PAGE_RANGE(first, count));
	build_call(builder, frames, CALL_MUNMAP, first, count);
}

static void build_mremap(struct builder *builder, uint64_t first, uint64_t count, uint64_t to)
{
	uint32_t stack = build_stack(builder, "main;grow");

	build_map(builder, "main;grow", to, count);
	BUILD(builder, CHANGE_MOVE, .stack = stack, PAGE_RANGE(first, count),
	      .move.to = to * PAGE_BYTES);
	BUILD(builder, CHANGE_UNMAP, .stack = stack, PAGE_RANGE(first, count));
	build_call(builder, "main;grow", CALL_MREMAP, first, count);
}

static struct builder *build_buffer(void)
{
	struct builder *builder = builder_create(TARGET_COMMAND);

	build_map(builder, "main;reserve", 16, 16);
	build_call(builder, "main;reserve", CALL_MMAP, 16, 16);
	return builder;
}

TEST(faults_fold_by_call_site_until_a_mark)
{
	g_autoptr(Builder) builder = build_buffer();

	build_fill(builder, "main;load;libc.so.6!memset", 16, 2);
	build_fill(builder, "main;parse", 30, 1);
	build_fill(builder, "main;load;libc.so.6!memcpy", 20, 1);
	build_mark(builder, "half");
	build_fill(builder, "main;load;libc.so.6!memset", 21, 1);
	assert_prints(
		builder, command_history, "",
		"   0.005000     100     100       +12K  fault 0x10000-0x15000 3 anon pages in "
		"[anon] over 2.0 ms  <- load (app.c:7)\n"
		"   0.006000     100     100        +4K  fault 0x1e000-0x1f000 1 anon page in "
		"[anon]  <- parse (app.c:7)\n"
		"   0.008000     100     100          0  mark @half\n"
		"   0.009000     100     100        +4K  fault 0x15000-0x16000 1 anon page");
	/* Neither memset nor memcpy took them all. */
	assert_prints(builder, command_history, "--stacks",
		      "over 2.0 ms\n\t> load (app.c:7)\n\t> main (app.c:7)\n");
}

TEST(a_call_takes_in_its_changes_across_another_thread)
{
	g_autoptr(Builder) builder = build_buffer();

	build_fill(builder, "main;load", 16, 8);
	build_drop(builder, "main;unload", 16, 2);
	BUILD(builder, CHANGE_FILL, .tid = 101, .stack = build_stack(builder, "work"),
	      PAGE_RANGE(30, 1));
	build_munmap(builder, "main;unload", 18, 4);
	assert_prints(
		builder, command_history, "",
		"<- load (app.c:7)\n"
		"   0.007000     100     101        +4K  fault 0x1e000-0x1f000 1 anon page in "
		"[anon]  <- work (app.c:7)\n"
		"   0.010000     100     100       -24K  munmap(0x12000, 16384) = 0  <- unload");
}

TEST(more_runs_than_can_wait_keep_their_order)
{
	g_autoptr(Builder) builder = build_buffer();

	for (uint32_t tid = 1; tid <= 5000; tid++)
		BUILD(builder, CHANGE_FILL, .tid = tid, PAGE_RANGE(tid, 1));
	assert_prints(builder, command_history, "",
		      "0x2000 1 anon page\n   0.006000     100       2 ");
	assert_prints(builder, command_history, "", "   5.004000     100    5000 ");
}

TEST(a_run_ends_before_its_size_overflows)
{
	g_autoptr(Builder) builder = build_buffer();

	for (unsigned i = 0; i < 100; i++)
		BUILD(builder, CHANGE_DROP, PAGE_RANGE(0, UINT64_C(1) << 45));
	/* 63 releases, and then the other 37. */
	assert_prints(builder, command_history, "", " 2216615441596416 pages");
	assert_prints(builder, command_history, "", " 1301821767286784 pages");
}

TEST(settling_shows_only_where_it_changes_rss)
{
	g_autoptr(Builder) builder = build_buffer();
	g_auto(Outcome) outcome = {0};

	BUILD(builder, CHANGE_UNPLACED, .amount.pages = 8);
	BUILD(builder, CHANGE_UNPLACED, .flags = PAGES_SETTLED, .amount.pages = -5);
	BUILD(builder, CHANGE_FILL, .flags = PAGES_SETTLED, PAGE_RANGE(16, 5));
	BUILD(builder, CHANGE_UNPLACED, .flags = PAGES_SETTLED, .amount.pages = -3);
	BUILD(builder, CHANGE_UNPLACED, .amount.pages = -2);
	BUILD(builder, CHANGE_DROP, .flags = PAGES_SETTLED, PAGE_RANGE(16, 1));
	BUILD(builder, CHANGE_UNPLACED, .flags = PAGES_SETTLED, .amount.pages = 1);
	BUILD(builder, CHANGE_UNPLACED, .flags = PAGES_SETTLED, .amount.pages = 1);
	outcome = run_command(builder, command_history, "");
	assert_true(g_regex_match_simple(
		"mmap.*\n.* \\+32K  fill 8 .*\n.* -12K  release 3 anon .*\n.* -8K  release 2 .*\n"
		".* \\+4K  fill 1 anon page .* at no known address\n$",
		outcome.out, 0, 0));
}

TEST(an_address_is_followed_through_a_move_a_fork_and_an_exit)
{
	g_autoptr(Builder) builder = build_buffer();
	static const char *const effects[] = {"mapped",		  "touched", "moved",
					      "inherited",	  "copied",  "unmapped",
					      "released,unmapped"};
	g_auto(Outcome) outcome = {0};
	g_auto(GStrv) lines = NULL;

	build_fill(builder, "main;load", 16, 4);
	build_fill(builder, "main;elsewhere", 24, 1);
	build_mremap(builder, 16, 16, 64);
	build_fork(builder, 2, 200, "app");
	BUILD(builder, CHANGE_FILL, PAGE_RANGE(65, 1), .flags = PAGES_COPIED);
	build_exit(builder);
	build_switch(builder, 1);
	build_munmap(builder, "main;unload", 64, 16);
	outcome = run_command(builder, command_history, "--addr 0X11008");
	lines = g_strsplit(outcome.out, "\n", -1);
	assert_int_equal(g_strv_length(lines), G_N_ELEMENTS(effects) + 2);
	for (size_t i = 0; i < G_N_ELEMENTS(effects); i++)
		assert_has(lines[i + 1], effects[i]);
	assert_has(lines[3], "(0x11008 is now 0x41008)");
	assert_prints(builder, command_history, "--addr 41008 --format json",
		      "\"effects\": [\"moved\"], \"moved_from\": \"0x11008\"");
	assert_prints(builder, command_history, "--addr 5000", "No selected process mapped");
	assert_complains(builder, command_history, "--addr heap", 2, "not an address");
}

TEST(a_failed_call_is_listed_and_changes_nothing)
{
	g_autoptr(Builder) builder = build_buffer();

	BUILD(builder, CHANGE_CALL, PAGE_RANGE(16, 1),
	      .call = {CALL_MADVISE, {0x10000, 4096, MADV_REMOVE}, -EINVAL});
	assert_prints(builder, command_history, "--addr 10000",
		      " 0  -                  madvise(0x10000, 4096, MADV_REMOVE) = -1 EINVAL");
	assert_prints(builder, command_history, "--format json",
		      "\"result\": \"-1\", \"error\": \"EINVAL\"");
}

TEST(every_change_has_a_form_and_only_selected_processes_show)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(Outcome) child = {0};

	build_everything(builder);
	build_mark(builder, "a\033[31m\nb");
	assert_prints(builder, command_history, "", "release 30 anon pages at no known address");
	assert_prints(builder, command_history, "", "mark @a [31m b\n");
	assert_prints(builder, command_history, "--format json", "\"type\": \"oom\"");
	child = run_command(builder, command_history, "--pid 102");
	assert_has(child.out, "start as a child of 100: app");
	assert_has(child.out, "loss of 2 events and 1 stacks");
	assert_lacks(child.out, "munmap");
}

static void build_crash(struct builder *builder, int code, uint64_t address, uint64_t stack_pointer)
{
	BUILD(builder, CHANGE_CRASH, .stack = build_stack(builder, "main;use"),
	      .crash = {SIGSEGV, code, address, stack_pointer});
}

TEST(a_crash_is_blamed_on_the_last_call_that_took_the_address)
{
	g_autoptr(Builder) builder = build_buffer();

	build_munmap(builder, "main;first_free", 16, 16);
	build_map(builder, "main;again", 16, 16);
	build_munmap(builder, "main;second_free", 16, 8);
	build_munmap(builder, "main;idle_free", 16, 8);
	build_crash(builder, SEGV_MAPERR, 0x10010, 0x7000000);
	assert_report_has(builder, "",
			  "  crashed in   use (app.c:7) <- main (app.c:7)\n"
			  "  unmapped by  second_free (app.c:7) <- main (app.c:7)\n"
			  "  mapped by    again (app.c:7) <- main (app.c:7)\n");
	assert_report_has(builder, "--format json", "\"cause\": \"unmapped\"");
}

TEST(a_wild_pointer_below_the_stack_is_no_overflow)
{
	g_autoptr(Builder) builder = build_buffer();

	build_map(builder, "main", 1000, 100);
	build_crash(builder, SEGV_MAPERR, 999 * PAGE_BYTES, 1090 * PAGE_BYTES);
	assert_report_has(builder, "", "never mapped.\n");
	build_crash(builder, SEGV_MAPERR, 32 * PAGE_BYTES + 8, 1090 * PAGE_BYTES);
	assert_report_has(builder, "", "8 bytes after the end of [anon]");
	build_crash(builder, SEGV_MAPERR, 1000 * PAGE_BYTES - 8, 1000 * PAGE_BYTES);
	assert_report_has(builder, "", "stack overflow");
	build_crash(builder, SI_USER, 0, 0);
	assert_report_has(builder, "", "4 processes crashed in all");
}

TEST(a_count_of_received_events_alone_is_no_loss)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(Outcome) outcome = {0};

	BUILD(builder, CHANGE_LOSS, .loss.received = 50);
	outcome = run_command(builder, command_history, "--format json");
	assert_lacks(outcome.out, "\"loss\"");
	BUILD(builder, CHANGE_LOSS, .loss.stacks = 1);
	assert_prints(builder, command_history, "--format json", "\"loss\"");
}

static void assert_types(struct builder *builder, const char *options, const char *expected)
{
	g_autofree char *all = g_strconcat("--format json ", options, NULL);
	g_auto(Outcome) outcome = run_command(builder, command_history, all);
	g_auto(GStrv) parts = g_strsplit(outcome.out, "\"type\": \"", -1);
	g_autoptr(GString) types = g_string_new(NULL);

	assert_int_equal(outcome.status, 0);
	for (char **part = parts + 1; *part; part++)
		g_string_append_printf(types, "%.*s ", (int)strcspn(*part, "\""), *part);
	assert_string_equal(g_strchomp(types->str), expected);
}

TEST(filters_judge_whole_runs_and_say_what_they_left_out)
{
	g_autoptr(Builder) builder = build_buffer();
	g_auto(Outcome) unfiltered = {0};

	for (int page = 16; page < 20; page++)
		build_fill(builder, "main;load", page, 1);
	build_fill(builder, "main;parse", 30, 3);
	build_mark(builder, "half");
	build_munmap(builder, "main;unload", 16, 1);
	assert_types(builder, "--min-size 16K", "call fault mark");
	assert_types(builder, "--min-size 17K", "call mark");
	assert_types(builder, "--call munmap", "mark call");
	assert_types(builder, "--call ' MMAP, start' --call fault", "start call fault fault mark");
	assert_types(builder, "--call call --min-size 8K", "call mark");
	assert_prints(builder, command_history, "--min-size 16K",
		      "\nThe filters left out 3 events, with a change in RSS of +8 KiB.\n");
	assert_prints(builder, command_history, "--min-size 16K --format json",
		      "\"left_out\": {\n    \"events\": 3,\n    \"rss_change_bytes\": 8192\n");
	assert_complains(builder, command_history, "--call malloc", 2, "not one of: mmap, munmap");
	assert_complains(builder, command_history, "--call ''", 2, "needs a name");
	unfiltered = run_command(builder, command_history, "");
	assert_lacks(unfiltered.out, "left out");
}

TEST(an_address_that_the_filters_hide_is_not_called_unused)
{
	g_autoptr(Builder) builder = build_buffer();
	g_auto(Outcome) outcome = run_command(builder, command_history, "--addr 10000 --call brk");

	assert_has(outcome.out, "left out 1 event,");
	assert_lacks(outcome.out, "No selected process");
}

TEST(pages_go_to_swap_come_back_and_are_freed_there)
{
	g_autoptr(Builder) builder = build_buffer();

	build_fill(builder, "main;load", 16, 8);
	BUILD(builder, CHANGE_DROP, PAGE_RANGE(16, 8), .flags = PAGES_SWAPPED);
	BUILD(builder, CHANGE_FILL, PAGE_RANGE(16, 2), .flags = PAGES_SWAPPED,
	      .stack = build_stack(builder, "main;serve"));
	BUILD(builder, CHANGE_DROP, PAGE_RANGE(18, 1));
	build_munmap(builder, "main;finish", 20, 4);
	assert_prints(builder, command_history, "--call swap_out",
		      "-32K  swap_out 0x10000-0x18000 8 pages went to swap in [anon]\n");
	assert_prints(builder, command_history, "--call swap_in",
		      "+8K  swap_in 0x10000-0x12000 2 anon pages came back in [anon]  <- serve");
	assert_prints(builder, command_history, "", "0  release 0x12000-0x13000 1 page from swap");
	assert_prints(builder, command_history, "--addr 0x11000", "swapped_out        swap_out");
	assert_prints(builder, command_history, "--addr 0x11000", "swapped_in         swap_in");
	assert_prints(builder, command_history, "--addr 0x15000", "0  released,unmapped  munmap");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(faults_fold_by_call_site_until_a_mark),
		cmocka_unit_test(a_call_takes_in_its_changes_across_another_thread),
		cmocka_unit_test(more_runs_than_can_wait_keep_their_order),
		cmocka_unit_test(a_run_ends_before_its_size_overflows),
		cmocka_unit_test(settling_shows_only_where_it_changes_rss),
		cmocka_unit_test(an_address_is_followed_through_a_move_a_fork_and_an_exit),
		cmocka_unit_test(a_failed_call_is_listed_and_changes_nothing),
		cmocka_unit_test(every_change_has_a_form_and_only_selected_processes_show),
		cmocka_unit_test(a_crash_is_blamed_on_the_last_call_that_took_the_address),
		cmocka_unit_test(a_wild_pointer_below_the_stack_is_no_overflow),
		cmocka_unit_test(a_count_of_received_events_alone_is_no_loss),
		cmocka_unit_test(filters_judge_whole_runs_and_say_what_they_left_out),
		cmocka_unit_test(an_address_that_the_filters_hide_is_not_called_unused),
		cmocka_unit_test(pages_go_to_swap_come_back_and_are_freed_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
