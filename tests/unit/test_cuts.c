/* What a report says of cut stacks, and when a thread's copies stop growing. */
#include "capture/snapshot_reader.h"
#include "report_fixture.h"

#define MIB UINT64_C(256) /* in pages */
#define TID 77

static void add_cut(Builder *builder, uint32_t root, const char *file, uint64_t mebibytes)
{
	static uint64_t start;
	uint32_t module = trace_write_module(builder->writer, &(struct trace_module){.path = file});
	struct trace_stack node = {root,
				   .location = trace_write_location(builder->writer, module, 1)};

	node.parent = trace_write_stack(builder->writer, &node);
	BUILD(builder, CHANGE_FILL, PAGE_RANGE(start, mebibytes * MIB),
	      .stack = trace_write_stack(builder->writer, &node));
	start += mebibytes * MIB;
}

TEST(the_advice_follows_the_cause)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);
	g_auto(Outcome) outcome = {0};

	add_cut(builder, TRUNCATED_BY(CUT_UNREADABLE), "/lib/\033[2Jgone.so", 20);
	add_cut(builder, TRUNCATED_BY(CUT_NO_RULES), "", 10);
	add_cut(builder, TRUNCATED_BY(CUT_SWITCH), "/app", 4);
	add_cut(builder, TRUNCATED_BY(CUT_SWITCH), "/other", 4);
	add_cut(builder, TRUNCATED_BY(CUT_SIZE), "/app", 1);
	outcome = run_report(builder, "");
	assert_has(outcome.out, "Truncated: 39.0 MiB (100.0%)");
	assert_has(outcome.out, "gone.so, which could not be read");
	assert_has(outcome.out, "10.0 MiB ends in generated code");
	assert_has(outcome.out, "8.0 MiB ends at a switch");
	assert_lacks(outcome.out, "\033");
	assert_lacks(outcome.out, "--stack-size");
	assert_report_has(builder, "--format json", "\"truncated\": \"unreadable\"");
	assert_report_has(builder, "--format folded", "app;[truncated];other+0x1;other+0x1 ");
}

TEST(a_later_recorders_cause_is_unknown)
{
	g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);

	add_cut(builder, TRUNCATED_BY(CUT_CAUSES), "/app", 1);
	assert_report_has(builder, "", "no recorded cause");
}

/* Returns whether the thread's next copy may grow. */
static bool review(struct stack_credit *credits, uint16_t flags, struct unwound *unwound)
{
	const struct snapshot_event event = {.head = {.flags = flags, .tid = TID}};
	const struct stack_snapshot snapshot = {
		.pieces = {{0x100000, MAX_STACK_SIZE, .has_top = true}}};

	unwound->repeatable = true;
	snapshot_review(credits, &event, &snapshot, unwound);
	assert_int_equal(credits[TID].tid, TID);
	return credits[TID].credit > 0;
}

TEST(copies_stop_growing_in_vain_and_resume_for_a_cut)
{
	static struct stack_credit credits[STACK_CREDITS];
	static struct unwound unwound = {.inputs = {0x100000 + MAX_STACK_SIZE - 8},
					 .input_count = 1};
	int copies = 1, cuts = 1;

	while (review(credits, SNAPSHOT_GROWN, &unwound))
		assert_true(++copies <= 32);
	assert_int_equal(copies, 32);
	for (int i = 0; i < 100; i++)
		review(credits, SNAPSHOT_GROWN, &unwound);
	unwound.truncated = CUT_SIZE;
	while (!review(credits, SNAPSHOT_HELD_BACK, &unwound))
		assert_true(++cuts <= 8);
	assert_false(unwound.repeatable);
	unwound = (struct unwound){.inputs = {0x100000 + MAX_STACK_SIZE / 2}, .input_count = 1};
	for (int i = 0; i < 100; i++)
		assert_true(review(credits, SNAPSHOT_GROWN, &unwound));
	assert_true(unwound.repeatable);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_advice_follows_the_cause),
		cmocka_unit_test(a_later_recorders_cause_is_unknown),
		cmocka_unit_test(copies_stop_growing_in_vain_and_resume_for_a_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
