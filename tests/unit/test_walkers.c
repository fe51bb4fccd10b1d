/* The census's walkers on a made-up process, whole and damaged. */
#include <unistd.h>

#include "made_up_process.h"
#include "unit.h"

static int64_t blocks_of(const struct census_result *result, const char *type, int64_t size)
{
	int64_t blocks = 0;

	for (uint32_t i = 0; i < result->group_count; i++)
		if (g_str_equal(result->groups[i].type, type) &&
		    result->groups[i].block_size == size)
			blocks += result->groups[i].blocks;
	return blocks;
}

TEST(every_block_of_every_allocator_is_counted)
{
	g_autoptr(MadeUpProcess) process = made_up_process_create();
	g_autofree struct census_result *result = made_up_census(process);
	const int64_t *glibc = result->bytes[ALLOCATOR_GLIBC];

	assert_string_equal(result->refusal, "");
	assert_int_equal(blocks_of(result, "Session", 136), 9);
	assert_int_equal(blocks_of(result, "", 24), 0);
	assert_int_equal(glibc[HEAP_ALLOCATED], 9 * 144 + 1008 + 0x10000);
	assert_int_equal(glibc[HEAP_CACHED], 48);
	assert_int_equal(glibc[HEAP_LIVE] + glibc[HEAP_FREE], 3 * PAGE_BYTES);
	assert_int_equal(blocks_of(result, "Session", 256), 1);
	assert_int_equal(result->bytes[ALLOCATOR_JEMALLOC][HEAP_ALLOCATED], 12 * 256 + 0x4000);
	assert_int_equal(result->bytes[ALLOCATOR_JEMALLOC][HEAP_RETURNABLE], PAGE_BYTES);
	assert_int_equal(blocks_of(result, "Point", 32), 3);
}

TEST(a_fastbin_that_runs_in_a_circle_is_left)
{
	g_autoptr(MadeUpProcess) process = made_up_process_create();
	g_autofree struct census_result *result = NULL;
	uint64_t link = MADE_UP_FASTBIN + 2 * 32 + 16;

	made_up_set(process, link, MADE_UP_FASTBIN ^ link / PAGE_BYTES);
	result = made_up_census(process);
	assert_int_equal(blocks_of(result, "Session", 136), 9);
}

TEST(records_of_another_layout_are_refused)
{
	g_autoptr(MadeUpProcess) process = made_up_process_create();
	g_autofree struct census_result *result = NULL;

	made_up_set(process, MADE_UP_SLAB_RECORD, 1 << 12 | 12 << 21 | UINT64_C(4) << 29);
	result = made_up_census(process);
	assert_non_null(strstr(result->refusal, "jemalloc heap does not add up"));
	assert_int_equal(result->bytes[ALLOCATOR_GLIBC][HEAP_LIVE], 0);
}

TEST(no_text_of_a_heap_passes_for_a_class)
{
	g_autoptr(MadeUpProcess) process = made_up_process_create();
	g_autofree struct census_result *result = NULL;
	uint64_t secret;

	memcpy(&secret, "6secret", sizeof(secret));
	made_up_set(process, MADE_UP_HEAP + 32, secret);
	made_up_set(process, MADE_UP_TYPE_INFO + 8, MADE_UP_HEAP + 32);
	result = made_up_census(process);
	assert_int_equal(blocks_of(result, "", 136), 9);
}

TEST(a_mapping_that_smaps_repeats_counts_once)
{
	static const char again[] = "8000000-9520000 rw-p 00000000 00:00 0\nAnonymous: 28 kB\n";
	g_autoptr(MadeUpProcess) process = made_up_process_create();
	g_autofree struct census_result *before = made_up_census(process), *after = NULL;

	lseek(process->source.smaps, 0, SEEK_END);
	assert_int_equal(write(process->source.smaps, again, strlen(again)), strlen(again));
	after = made_up_census(process);
	assert_int_equal(after->anonymous, before->anonymous + PAGE_BYTES);
	assert_memory_equal(after->bytes, before->bytes, sizeof(before->bytes));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_block_of_every_allocator_is_counted),
		cmocka_unit_test(a_fastbin_that_runs_in_a_circle_is_left),
		cmocka_unit_test(records_of_another_layout_are_refused),
		cmocka_unit_test(no_text_of_a_heap_passes_for_a_class),
		cmocka_unit_test(a_mapping_that_smaps_repeats_counts_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
