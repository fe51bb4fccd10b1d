/* The heap sampler's table. It never shrinks, so the tests go from small to large. */
#include <pthread.h>

#include "heap/sampler/table.h"
#include "unit.h"

#define THREADS 4

struct sampler_state sampler_state;

static uint64_t address_of(uint64_t number)
{
	return 0x7f0000000000 + number * 48;
}

/* As the recorder reads it. */
static uint64_t count_live(uint64_t *capacity)
{
	uint64_t live = 0;

	*capacity = 0;
	for (int level = 0; level < SAMPLER_LEVELS; level++) {
		const struct sampler_entry *entries = (void *)sampler_state.levels[level].entries;

		for (uint64_t i = 0; entries && i < sampler_state.levels[level].count;
		     i++, ++*capacity)
			live += entries[i].address != 0;
	}
	return live;
}

static void assert_live(uint64_t expected)
{
	uint64_t capacity;

	assert_int_equal(count_live(&capacity), expected);
}

/* Keeps `live` blocks while `total` come and go. Returns the number of mistakes. */
static uint64_t churn(uint64_t first, uint64_t live, uint64_t total)
{
	uint64_t mistakes = 0;

	for (uint64_t i = 0; i < total + live; i++) {
		if (i >= live)
			mistakes += table_remove(address_of(first + i - live)).size != i - live + 1;
		if (i < total)
			mistakes += !table_insert(address_of(first + i), i + 1, i + 1);
		mistakes += table_remove(address_of(first + i) + 16).address != 0;
	}
	return mistakes;
}

TEST(an_address_has_one_entry)
{
	assert_true(table_insert(16, 100, 104));
	assert_true(table_insert(16, 200, 208));
	assert_live(1);

	struct sampler_entry entry = table_remove(16);

	assert_int_equal(entry.size, 200);
	assert_int_equal(entry.slack, 8);
	assert_false(table_may_hold(16));
	assert_int_equal(table_remove(16).address, 0);
	assert_live(0);
}

TEST(huge_sizes_saturate)
{
	assert_true(table_insert(16, 1ULL << 44, 1ULL << 45));

	struct sampler_entry entry = table_remove(16);

	assert_int_equal(entry.size, (1ULL << 44) - 1);
	assert_int_equal(entry.slack, (1 << 20) - 1);
}

TEST(a_crowded_filter_hides_nothing)
{
	assert_true(table_insert(32, 1, 1));
	for (int i = 0; i < UINT8_MAX; i++)
		table_watch(32);
	assert_int_equal(table_remove(32).address, 32);
	assert_true(table_may_hold(32));
}

static void *churn_in_thread(void *number)
{
	return (void *)churn((uintptr_t)number << 24, 3000, 300000);
}

TEST(threads_share_it_while_it_grows)
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, churn_in_thread, (void *)i), 0);
	for (int i = 0; i < THREADS; i++) {
		void *mistakes;

		pthread_join(threads[i], &mistakes);
		assert_null(mistakes);
	}
	assert_live(0);
}

TEST(churn_does_not_spread_it)
{
	uint64_t capacity;

	assert_int_equal(churn(0, (5ULL << 29) / SAMPLER_DEFAULT_MEAN, 1000000), 0);
	assert_int_equal(count_live(&capacity), 0);
	assert_in_range(capacity * sizeof(struct sampler_entry), 1, 400 << 10);
}

TEST(it_holds_a_heap_of_128_gib)
{
	uint64_t blocks = (128ULL << 30) / SAMPLER_DEFAULT_MEAN;

	assert_int_equal(churn(0, blocks, blocks), 0);
	assert_live(0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_address_has_one_entry),
		cmocka_unit_test(huge_sizes_saturate),
		cmocka_unit_test(a_crowded_filter_hides_nothing),
		cmocka_unit_test(threads_share_it_while_it_grows),
		cmocka_unit_test(churn_does_not_spread_it),
		cmocka_unit_test(it_holds_a_heap_of_128_gib),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
