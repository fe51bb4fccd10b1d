/* What a report says of cut stacks. */
#include "report_fixture.h"

#define MIB UINT64_C(256) /* in pages */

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_advice_follows_the_cause),
		cmocka_unit_test(a_later_recorders_cause_is_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
