/* `end`, the instant before the closing teardown, and `exit`. */
#include "report_fixture.h"

#include <signal.h>

#define MIB 256 /* in pages */
#define MS UINT64_C(1000000)
#define LEAK "app;leak 8192\n"

/* 32 MiB come, with so long between two of them. */
static void build_leak(struct builder *builder, uint64_t pause)
{
	for (uint64_t i = 0; i < 32; i++) {
		build_fill(builder, "leak", i * MIB, MIB);
		builder->time += pause;
	}
}

static struct builder *leak_and_free(uint64_t pause, const char *freer)
{
	struct builder *builder = builder_create(TARGET_COMMAND);

	build_leak(builder, pause);
	build_drop(builder, freer, 0, 32 * MIB);
	return builder;
}

TEST(a_teardown_may_be_slow_and_may_fault)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);

	build_leak(builder, 0);
	for (uint64_t i = 0; i < 32; i++) {
		build_drop(builder, "destroy", i * MIB, MIB);
		build_fill(builder, "log", 100 * MIB + i, 1);
		BUILD(builder, CHANGE_FILL, KIND_FILE, PAGE_RANGE(200 * MIB + 16 * i, 16),
		      .stack = build_stack(builder, "code"));
		builder->time += 100 * MS;
	}
	build_mark(builder, "freed");
	build_exit(builder);
	assert_folded(builder, "--at end", LEAK);
	assert_folded(builder, "--metric retained", LEAK);
	assert_folded(builder, "--at exit", "app;code 512\napp;log 32\n");
	assert_folded(builder, "--metric released", "app;destroy 8192\n");
	assert_folded(builder, "--metric released --to end", "");
	assert_report_has(builder, "--from @freed", "Nothing grew");
	assert_prints(builder, command_history, "", "mark @freed");
	assert_prints(builder, command_timeline, "", "@freed");
}

TEST(a_program_that_takes_memory_again_goes_on)
{
	g_autoptr(Builder) builder = leak_and_free(0, "tidy");

	for (unsigned i = 0; i < 4; i++) {
		build_drop(builder, "tidy", 0, MIB);
		build_fill(builder, "work", 0, MIB);
	}
	build_exit(builder);
	assert_folded(builder, "--at end", "app;work 256\n");
}

static void assert_end_after_pause(uint64_t building, const char *freer, uint64_t pause,
				   const char *expected)
{
	g_autoptr(Builder) builder = leak_and_free(building / 32, freer);

	builder->time += pause;
	build_exit(builder);
	assert_folded(builder, "--at end", expected);
}

TEST(a_program_that_pauses_for_longer_than_freeing_needs_goes_on)
{
	assert_end_after_pause(0, "main;tidy", 150 * MS, LEAK);
	assert_end_after_pause(0, "main;tidy", 300 * MS, "");
	assert_end_after_pause(2000 * MS, "main;tidy", 1500 * MS, LEAK);
	assert_end_after_pause(2000 * MS, "main;tidy", 2500 * MS, "");
	assert_end_after_pause(600000 * MS, "main;tidy", 11000 * MS, "");
	assert_end_after_pause(0, "libc.so.6!exit;tidy", 60000 * MS, LEAK);
}

TEST(only_a_program_that_ends_by_itself_has_a_teardown)
{
	g_autoptr(Builder) running = leak_and_free(0, "tidy");
	g_autoptr(Builder) killed = leak_and_free(0, "tidy");
	g_autoptr(Builder) replaced = leak_and_free(0, "tidy");

	assert_folded(running, "--at end", "");
	BUILD(killed, CHANGE_PROCESS_EXIT, .exit.status = SIGKILL);
	assert_folded(killed, "--at end", "");
	build_exec(replaced, 2, "next");
	build_fill(replaced, "work", 0, 1);
	build_exit(replaced);
	assert_folded(replaced, "--at end", "next;work 1\n");
}

/* A shell runs a leak, and then for a second a program of so many pages. */
static void assert_end_under_shell(uint64_t pages, const char *expected)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);

	build_fork(builder, 2, 101, "app");
	build_leak(builder, 0);
	build_exit(builder);
	build_switch(builder, 1);
	build_fork(builder, 3, 102, "app");
	build_exec(builder, 4, "next");
	build_fill(builder, "work", 0, pages);
	builder->time += 1000 * MS;
	build_exit(builder);
	build_switch(builder, 1);
	build_exit(builder);
	assert_folded(builder, "--at end", expected);
	assert_folded(builder, "--at exit", "");
}

TEST(wrappers_follow_the_teardown_but_another_program_does_not)
{
	assert_end_under_shell(30, LEAK);
	assert_end_under_shell(2 * MIB, "next;work 512\n");
}

/* A program of 32 MiB forks a child that adds so many pages, and both exit. */
static void assert_growth_with_fork(uint64_t pages, const char *expected)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);

	build_leak(builder, 0);
	build_mark(builder, "warm");
	build_fork(builder, 2, 101, "app");
	build_fill(builder, "work", 32 * MIB, pages);
	build_exit(builder);
	build_switch(builder, 1);
	build_exit(builder);
	assert_folded(builder, "--from @warm --metric retained", expected);
	if (!*expected)
		assert_report_has(builder, "--from @warm", "Nothing grew");
}

TEST(the_exit_of_a_worker_starts_the_teardown_but_not_that_of_a_mere_copy)
{
	assert_growth_with_fork(8 * MIB, "app;work 2048\n");
	assert_growth_with_fork(MIB, "");
}

TEST(pages_that_get_their_address_late_are_no_gain)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	uint32_t stack = build_stack(builder, "leak");

	BUILD(builder, CHANGE_UNPLACED, .stack = stack, .amount.pages = 16 * MIB);
	build_fill(builder, "leak", 0, 16 * MIB);
	build_drop(builder, "tidy", 0, 16 * MIB);
	BUILD(builder, CHANGE_UNPLACED, .stack = stack, .amount.pages = -16 * MIB,
	      .flags = PAGES_SETTLED);
	BUILD(builder, CHANGE_FILL, PAGE_RANGE(0, 16 * MIB), .stack = stack,
	      .flags = PAGES_SETTLED);
	build_exit(builder);
	assert_folded(builder, "--at end", LEAK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_teardown_may_be_slow_and_may_fault),
		cmocka_unit_test(a_program_that_takes_memory_again_goes_on),
		cmocka_unit_test(a_program_that_pauses_for_longer_than_freeing_needs_goes_on),
		cmocka_unit_test(only_a_program_that_ends_by_itself_has_a_teardown),
		cmocka_unit_test(wrappers_follow_the_teardown_but_another_program_does_not),
		cmocka_unit_test(
			the_exit_of_a_worker_starts_the_teardown_but_not_that_of_a_mere_copy),
		cmocka_unit_test(pages_that_get_their_address_late_are_no_gain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
