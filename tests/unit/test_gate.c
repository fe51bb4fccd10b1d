/* --fail-over passes only what it knows to be within the budget. */
#include "report_fixture.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB 256 /* in pages */
#define SECOND UINT64_C(1000000000)

static void finish(struct builder *builder)
{
	assert_true(trace_writer_finish(builder->writer, NULL));
}

static void assert_gate(struct builder *builder, const char *options, int status, const char *why)
{
	g_auto(Outcome) outcome = run_on_path(command_report, builder->path, options);

	if (outcome.status != status || !strstr(outcome.err, why))
		fail_msg("%s: wanted %d and '%s', got %d and: %s", options, status, why,
			 outcome.status, outcome.err);
}

#define assert_passes(builder, options) assert_gate(builder, options, 0, "")

/* It has 4 MiB from `load` when it marks @warm. */
static struct builder *warm_program(void)
{
	struct builder *builder = builder_create(TARGET_COMMAND);

	build_fill(builder, "main;load", 0, 4 * MIB);
	build_mark(builder, "warm");
	return builder;
}

static void exit_and_finish(struct builder *builder)
{
	build_exit(builder);
	finish(builder);
}

static void run_child(struct builder *builder, uint32_t id, const char *comm, uint64_t pages)
{
	build_fork(builder, id, 100 + id, "app");
	build_exec(builder, 100 + id, comm);
	build_fill(builder, comm, 0, pages);
	build_drop(builder, "destroy", 0, pages);
	build_exit(builder);
	build_switch(builder, 1);
}

TEST(the_budget_is_exact_and_follows_the_filters)
{
	g_autoptr(Builder) builder = warm_program();

	build_fill(builder, "main;leak", 4 * MIB, MIB);
	exit_and_finish(builder);
	assert_passes(builder, "--fail-over 5M");
	assert_gate(builder, "--fail-over 5119K", 3, "resident is 5.0 MiB, which is 1 KiB over");
	assert_passes(builder, "--fail-over 1M --ignore load");
	assert_passes(builder, "--fail-over 0 --focus load --metric retained --from @warm");
	assert_passes(builder, "--fail-over 0 --kind shmem");
}

TEST(a_program_over_the_budget_at_its_own_end_fails_whatever_ran_after_it)
{
	g_autoptr(Builder) builder = warm_program();

	run_child(builder, 2, "first", 32 * MIB);
	run_child(builder, 3, "second", 30 * MIB);
	run_child(builder, 4, "third", 8 * MIB);
	exit_and_finish(builder);
	assert_gate(builder, "--from @warm --metric retained --fail-over 16M", 3,
		    "retained of first (--pid 102) at its own end");
	assert_gate(builder, "--from @warm --fail-over 16M", 3, "is 32.0 MiB");
	assert_gate(builder, "--at end --fail-over 16M --ignore first", 3, "of second");
	assert_gate(builder, "--fail-over 16M --focus second", 3, "of second");
	assert_passes(builder, "--from @warm --metric retained --fail-over 32M");
	assert_passes(builder, "--at end --fail-over 16M --comm third");
	assert_passes(builder, "--at exit --fail-over 16M");
}

TEST(a_child_does_not_answer_for_what_it_inherited)
{
	g_autoptr(Builder) builder = warm_program();

	build_fork(builder, 2, 102, "app");
	build_exit(builder);
	build_switch(builder, 1);
	build_fill(builder, "buffer", 4 * MIB, 32 * MIB);
	run_child(builder, 3, "helper", 1);
	build_drop(builder, "tidy", 4 * MIB, 32 * MIB);
	builder->time += SECOND;
	exit_and_finish(builder);
	assert_passes(builder, "--from @warm --fail-over 1M");
}

TEST(a_leak_inside_the_teardown_counts)
{
	g_autoptr(Builder) builder = warm_program();

	build_drop(builder, "tidy", 0, 4 * MIB);
	build_fill(builder, "leak", 0, 32);
	exit_and_finish(builder);
	assert_gate(builder, "--from @warm --metric retained --fail-over 64K", 3, "is 128 KiB");
}

TEST(an_old_buffer_does_not_pay_for_a_new_leak)
{
	g_autoptr(Builder) builder = builder_create(TARGET_PIDS);

	BUILD(builder, CHANGE_FILL, PAGE_RANGE(0, 48 * MIB), .stack = STACK_BEFORE_TRACING,
	      .flags = PAGES_BASELINE);
	BUILD(builder, CHANGE_READY);
	build_fill(builder, "leak", 48 * MIB, 32 * MIB);
	build_drop(builder, "tidy", 0, 48 * MIB);
	finish(builder);
	assert_gate(builder, "--fail-over 16M", 3, "32.0 MiB in the stacks that grew");
	assert_gate(builder, "--fail-over 16M --by process", 3, "32.0 MiB in the stacks that grew");
	assert_passes(builder, "--fail-over 32M");
	assert_passes(builder, "--fail-over 16M --metric growth");
}

TEST(a_part_of_a_run_can_fail_but_not_pass)
{
	g_autoptr(Builder) builder = warm_program();
	uint8_t byte;
	off_t last;

	assert_true(trace_writer_flush(builder->writer, NULL));
	assert_gate(builder, "--fail-over 16M", 1, "budget of 16.0 MiB: the trace is incomplete");
	assert_gate(builder, "--fail-over 1M", 3, "over the budget");
	build_mark(builder, "late");
	assert_true(trace_writer_flush(builder->writer, NULL));
	last = lseek(builder->fd, 0, SEEK_CUR) - 1;
	finish(builder);
	assert_gate(builder, "--fail-over 16M", 1, "while app (PID 100) still ran");
	assert_gate(builder, "--fail-over 16M --metric faulted", 1, "still ran");
	assert_passes(builder, "--fail-over 16M --at @warm");
	assert_int_equal(pread(builder->fd, &byte, 1, last), 1);
	byte ^= 1;
	assert_int_equal(pwrite(builder->fd, &byte, 1, last), 1);
	assert_gate(builder, "--fail-over 16M --at @warm", 1, "the trace is damaged");
}

TEST(a_gate_that_measured_nothing_does_not_pass)
{
	g_autoptr(Builder) builder = warm_program();
	g_autoptr(Builder) empty = builder_create_empty(TARGET_COMM);

	BUILD(empty, CHANGE_READY);
	assert_report_has(empty, "", "The recording met no process");
	finish(empty);
	assert_gate(empty, "--fail-over 16M", 1, "met no process");
	build_exit(builder);
	build_switch(builder, 0);
	build_mark(builder, "after");
	finish(builder);
	assert_gate(builder, "--fail-over 16M --focus Load", 1, "leave no stack");
	assert_gate(builder, "--fail-over 16M --ignore ''", 1, "leave no stack");
	assert_gate(builder, "--fail-over 16M --at @after", 1, "no selected process was alive");
	assert_gate(builder, "--fail-over 16M --from @warm --to @warm", 1, "window is empty");
	assert_passes(builder,
		      "--fail-over 0 --metric faulted --from @warm --by process --focus pid");
}

TEST(what_focus_cannot_judge_counts_in_the_worst_case)
{
	for (unsigned sort = 0; sort < 4; sort++) {
		g_autoptr(Builder) builder = warm_program();
		struct trace_stack cut = {.parent = STACK_TRUNCATED,
					  .location = trace_write_location(builder->writer, 0, 1)};
		uint32_t stacks[] = {STACK_LOST, STACK_UNATTRIBUTED,
				     trace_write_stack(builder->writer, &cut),
				     build_stack(builder, "main;libstripped.so!")};

		BUILD(builder, CHANGE_FILL, PAGE_RANGE(4 * MIB, 8 * MIB), .stack = stacks[sort]);
		build_fill(builder, "libc.so.6!;main;other", 12 * MIB, 50 * MIB);
		exit_and_finish(builder);
		assert_gate(builder, "--fail-over 11M --focus load", 1, "up to 8.0 MiB more");
		assert_passes(builder, "--fail-over 12M --focus load");
	}
}

/* `leak` makes 32 MiB, of which at most 8 are ever resident. */
static struct builder *swapping_program(uint32_t flags)
{
	struct builder *builder = warm_program();

	for (uint64_t i = 0; i < 4; i++) {
		build_fill(builder, "main;leak", (4 + 8 * i) * MIB, 8 * MIB);
		BUILD(builder, CHANGE_DROP, PAGE_RANGE((4 + 8 * i) * MIB, 8 * MIB),
		      .stack = STACK_UNATTRIBUTED, .flags = flags);
		BUILD(builder, CHANGE_SWAP, .amount.pages = 8 * MIB);
	}
	build_mark(builder, "swapped");
	exit_and_finish(builder);
	return builder;
}

TEST(pages_in_swap_count_under_their_owners_in_every_format)
{
	g_autoptr(Builder) builder = swapping_program(PAGES_SWAPPED);
	const char *const formats[] = {"text", "folded", "json", "svg"};

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		g_autofree char *options =
			g_strconcat("--fail-over 35M --format ", formats[i], NULL);

		assert_gate(builder, options, 3, "footprint is 36.0 MiB");
	}
	assert_gate(builder, "--fail-over 36M", 0, "footprint is 36.0 MiB, within");
	assert_gate(builder, "--fail-over 31M --focus leak --format folded", 3, "is 32.0 MiB");
	assert_passes(builder, "--fail-over 32M --focus leak");
	assert_passes(builder, "--fail-over 4M --ignore leak --format json");
	assert_gate(builder, "--fail-over 31M --from @warm", 3, "growth in footprint is 32.0 MiB");
	assert_gate(builder, "--fail-over 31M --from @warm --metric retained", 3, "is 32.0 MiB");
	assert_passes(builder, "--fail-over 32M --from @warm --metric retained");
	assert_gate(builder, "--fail-over 35M --metric real", 3, "real memory is 36.0 MiB");
	assert_gate(builder, "--fail-over 4M --measure resident --at @swapped", 0,
		    "leaves out the trace's swap");
	assert_gate(builder, "--fail-over 12M --metric resident", 3, "footprint is 36.0 MiB");
	assert_gate(builder, "--fail-over 12M --measure resident", 0,
		    "leaves out the trace's swap");
}

TEST(swap_without_owners_counts_in_the_worst_case)
{
	g_autoptr(Builder) builder = swapping_program(0);

	assert_gate(builder, "--fail-over 16M", 3, "footprint is 36.0 MiB");
	assert_gate(builder, "--fail-over 16M --from @warm", 3, "is 32.0 MiB");
	assert_gate(builder, "--fail-over 16M --metric retained", 1, "because of swap");
	assert_gate(builder, "--fail-over 16M --focus leak", 1, "up to 24.0 MiB more");
	assert_passes(builder, "--fail-over 36M");
	assert_passes(builder, "--fail-over 0 --metric retained --from @swapped");
	assert_passes(builder, "--fail-over 0 --kind file");
}

TEST(old_pages_that_go_to_swap_are_no_growth)
{
	for (uint32_t flags = 0; flags <= PAGES_SWAPPED; flags += PAGES_SWAPPED) {
		g_autoptr(Builder) builder = warm_program();

		BUILD(builder, CHANGE_DROP, PAGE_RANGE(0, 4 * MIB), .stack = STACK_UNATTRIBUTED,
		      .flags = flags);
		BUILD(builder, CHANGE_SWAP, .amount.pages = 4 * MIB);
		build_mark(builder, "done");
		exit_and_finish(builder);
		assert_gate(builder, "--fail-over 1M --from @warm --to @done", flags ? 0 : 1,
			    flags ? "is 0 B, within" : "because of swap");
	}
}

static void fill_segment(struct builder *builder, const char *frames)
{
	BUILD(builder, CHANGE_FILL, KIND_SHMEM, PAGE_RANGE(64 * MIB, 16 * MIB),
	      .stack = build_stack(builder, frames));
}

TEST(a_page_that_workers_share_counts_once)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	struct trace_file segment = {"/dev/zero (deleted)", .inode = 9};

	build_fill(builder, "main;load", 0, 32 * MIB);
	BUILD(builder, CHANGE_MAP, PAGE_RANGE(64 * MIB, 16 * MIB),
	      .region = {.file = trace_write_file(builder->writer, &segment),
			 .flags = REGION_SHARED | REGION_SHMEM});
	fill_segment(builder, "main;clear");
	build_mark(builder, "warm");
	for (uint32_t id = 2; id < 5; id++) {
		build_switch(builder, 1);
		build_fork(builder, id, 100 + id, "worker");
		fill_segment(builder, "main;scan");
		build_fill(builder, "main;serve", 32 * MIB, MIB);
	}
	build_mark(builder, "busy");
	for (uint32_t id = 4; id; id--) {
		build_switch(builder, id);
		build_exit(builder);
	}
	finish(builder);
	assert_passes(builder, "--fail-over 51M --format folded");
	assert_gate(builder, "--fail-over 50M --format json", 3, "real memory is 51.0 MiB");
	assert_gate(builder, "--fail-over 51M --metric resident", 3, "resident is 195.0 MiB");
	assert_passes(builder, "--fail-over 3M --from @warm");
	assert_gate(builder, "--fail-over 2M --from @warm --to @busy", 3, "is 3.0 MiB");
}

/* 32 MiB of shmem come and leave, as by a reclaim or by madvise with `advice`. */
static void assert_gate_on_shmem(uint64_t advice, int64_t pages_in_swap, int status)
{
	g_autoptr(Builder) builder = warm_program();

	BUILD(builder, CHANGE_SWAP, .amount.pages = pages_in_swap);
	for (unsigned i = 0; i < 4; i++) {
		BUILD(builder, CHANGE_FILL, KIND_SHMEM, PAGE_RANGE(4 * MIB, 8 * MIB),
		      .stack = build_stack(builder, "main;leak"));
		BUILD(builder, CHANGE_DROP, PAGE_RANGE(4 * MIB, 8 * MIB),
		      .stack = STACK_UNATTRIBUTED, .flags = advice ? 0 : PAGES_AUDITED);
		if (advice)
			BUILD(builder, CHANGE_CALL, .stack = STACK_UNATTRIBUTED,
			      .call = {.name = CALL_MADVISE, .args[2] = advice});
	}
	exit_and_finish(builder);
	assert_gate(builder, "--fail-over 16M", status, status ? "because of swap" : "");
	assert_passes(builder, "--fail-over 16M --kind anon");
}

TEST(shared_memory_that_may_be_in_swap_counts_in_the_worst_case)
{
	assert_gate_on_shmem(0, 1, 1);
	assert_gate_on_shmem(0, 0, 0);
	assert_gate_on_shmem(MADV_PAGEOUT, 0, 1);
	assert_gate_on_shmem(MADV_REMOVE, 1, 0);
}

TEST(guessed_owners_count_in_the_worst_case)
{
	g_autoptr(Builder) builder = warm_program();

	build_fill(builder, "main;leak", 4 * MIB, 8 * MIB);
	BUILD(builder, CHANGE_UNPLACED, .stack = STACK_UNATTRIBUTED, .amount.pages = -4 * MIB);
	build_mark(builder, "done");
	exit_and_finish(builder);
	assert_gate(builder, "--fail-over 6M --at @done --focus leak", 1, "had to be guessed");
	assert_passes(builder, "--fail-over 8M --at @done");
}

TEST(lost_events_matter_unless_they_were_long_before_the_window)
{
	g_autoptr(Builder) lossy = warm_program();
	g_autoptr(Builder) whole = warm_program();

	BUILD(lossy, CHANGE_LOSS, .loss.events = 1);
	lossy->time += 2 * SECOND;
	build_mark(lossy, "calm");
	BUILD(lossy, CHANGE_LOSS, .loss.received = 99);
	exit_and_finish(lossy);
	assert_gate(lossy, "--fail-over 16M", 1, "lost events");
	assert_gate(lossy, "--fail-over 16M --metric retained --from @warm", 1, "lost events");
	assert_gate(lossy, "--fail-over 16M --metric retained --from @calm", 0, "1 events (1%)");
	BUILD(whole, CHANGE_LOSS, .loss = {.events = 3, .stacks = 2, .marks = 3});
	exit_and_finish(whole);
	assert_passes(whole, "--fail-over 16M");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_budget_is_exact_and_follows_the_filters),
		cmocka_unit_test(
			a_program_over_the_budget_at_its_own_end_fails_whatever_ran_after_it),
		cmocka_unit_test(a_child_does_not_answer_for_what_it_inherited),
		cmocka_unit_test(a_leak_inside_the_teardown_counts),
		cmocka_unit_test(an_old_buffer_does_not_pay_for_a_new_leak),
		cmocka_unit_test(a_part_of_a_run_can_fail_but_not_pass),
		cmocka_unit_test(a_gate_that_measured_nothing_does_not_pass),
		cmocka_unit_test(what_focus_cannot_judge_counts_in_the_worst_case),
		cmocka_unit_test(pages_in_swap_count_under_their_owners_in_every_format),
		cmocka_unit_test(swap_without_owners_counts_in_the_worst_case),
		cmocka_unit_test(old_pages_that_go_to_swap_are_no_growth),
		cmocka_unit_test(a_page_that_workers_share_counts_once),
		cmocka_unit_test(shared_memory_that_may_be_in_swap_counts_in_the_worst_case),
		cmocka_unit_test(guessed_owners_count_in_the_worst_case),
		cmocka_unit_test(lost_events_matter_unless_they_were_long_before_the_window),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
