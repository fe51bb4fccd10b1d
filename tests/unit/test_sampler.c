/* The heap sampler's choice of blocks, its table and its reports, over a made-up allocator. */
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>

#include "heap/sampler/calls.h"
#include "heap/sampler/countdown.h"
#include "heap/sampler/table.h"
#include "unit.h"

#define MEAN 4096
#define EXACT ((uint64_t)SAMPLER_EXACT_FACTOR * MEAN)
#define SLACK 8

struct sampler_state sampler_state;

static GString *story;
static uintptr_t next_result;

static bool in_table(uint64_t address)
{
	for (int level = 0; level < SAMPLER_LEVELS; level++) {
		const struct sampler_entry *entries = (void *)sampler_state.levels[level].entries;

		for (uint64_t i = 0; entries && i < sampler_state.levels[level].count; i++)
			if (entries[i].address == address)
				return true;
	}
	return false;
}

void sampler_report(enum sampler_report report, uint64_t first, uint64_t second, uint64_t third)
{
	static const char *const names[] = {[SAMPLER_STATE] = "state",
					    [SAMPLER_BLOCK] = "block",
					    [SAMPLER_FREE] = "free",
					    [SAMPLER_BEGIN] = "begin"};

	if (report != SAMPLER_STATE && first)
		assert_int_equal(in_table(first), report == SAMPLER_BLOCK);
	g_string_append_printf(story, "%s(%lu %lu %lu) ", names[report], first, second, third);
}

static uintptr_t allocator(PARAMETERS)
{
	(void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
	g_string_append(story, "call ");
	errno = EDOM;
	return next_result;
}

static size_t usable_size(uintptr_t block)
{
	(void)block;
	errno = EINVAL;
	return EXACT + SLACK;
}

static void assert_story(enum effect effect, uintptr_t old, uint64_t size, uintptr_t result,
			 const char *expected)
{
	struct target target = {allocator, usable_size};

	g_string_truncate(story, 0);
	next_result = result;
	assert_int_equal(call_observe(&target, &(struct call){effect, old, size, {0}}), result);
	assert_int_equal(errno, EDOM);
	assert_string_equal(g_strchomp(story->str), expected);
}

static void start(uint32_t mean, uint64_t seed)
{
	sampler_state.sampling = SAMPLING_ON;
	countdown_start(mean, seed);
}

static bool is_sampled(uint64_t size)
{
	return !countdown_skips(size) && countdown_picks(size + !size);
}

/* What the reader makes of one block. */
static double estimate(uint64_t size)
{
	double bytes = size + !size;

	if (!is_sampled(size))
		return 0;
	return is_exact(size) ? bytes : bytes / -expm1(-bytes / sampler_state.mean);
}

static void assert_close(double found, double truth)
{
	if (fabs(found / truth - 1) > 0.02)
		fail_msg("%f is not within 2%% of %f", found, truth);
}

static void assert_unbiased(uint32_t mean, const uint64_t *sizes, int count, int rounds)
{
	double found[8] = {0};
	int seeds = 200;

	for (int seed = 1; seed <= seeds; seed++) {
		start(mean, seed);
		for (int i = 0; i < rounds * count; i++)
			found[i % count] += estimate(sizes[i % count]);
	}
	for (int i = 0; i < count; i++)
		assert_close(found[i] / seeds / rounds, sizes[i] + !sizes[i]);
}

TEST(estimates_are_unbiased)
{
	assert_unbiased(MEAN, (uint64_t[]){24}, 1, 40000);
	assert_unbiased(SAMPLER_DEFAULT_MEAN, (uint64_t[]){100000}, 1, 1000);
	assert_unbiased(MEAN, (uint64_t[]){64, EXACT - 1, 1000, EXACT, MEAN}, 5, 15000);
	assert_unbiased(1, (uint64_t[]){0, 1, 2, 3, 4}, 5, 1000);
	assert_unbiased(SAMPLER_MAX_MEAN, (uint64_t[]){1 << 27, 3ULL << 30}, 2, 2000);
}

TEST(exact_sizes_are_always_sampled)
{
	start(MEAN, 1);
	for (int i = 0; i < 100000; i++) {
		is_sampled(100);
		assert_true(is_sampled(i % 2 ? EXACT : UINT64_MAX));
	}
}

static void *allocate_once(void *sum)
{
	*(double *)sum += estimate(2 * MEAN);
	return NULL;
}

TEST(first_blocks_are_unbiased)
{
	double in_threads = 0, in_children = 0;
	int threads = 5000, children = 200000;

	start(MEAN, 1);
	for (int i = 0; i < threads; i++) {
		pthread_t thread;

		assert_int_equal(pthread_create(&thread, NULL, allocate_once, &in_threads), 0);
		pthread_join(thread, NULL);
	}
	assert_close(in_threads / threads, 2 * MEAN);
	for (int i = 0; i < children; i++) {
		countdown_before_fork();
		countdown_in_child();
		in_children += estimate(MEAN / 4);
	}
	assert_close(in_children / children, MEAN / 4.0);
}

static uint64_t next_choices(void)
{
	uint64_t choices = 0;

	for (int i = 0; i < 64; i++)
		choices = choices << 1 | is_sampled(MEAN);
	return choices;
}

/* Those of the parent after that many forks, or of the last child. */
static uint64_t choices_after(int forks, bool in_child)
{
	start(MEAN, 7);
	is_sampled(1);
	for (int i = 0; i < forks; i++)
		countdown_before_fork();
	if (in_child)
		countdown_in_child();
	return next_choices();
}

TEST(a_seed_repeats_but_no_child_does)
{
	assert_int_equal(choices_after(1, true), choices_after(1, true));
	assert_int_not_equal(choices_after(1, true), choices_after(1, false));
	assert_int_not_equal(choices_after(1, true), choices_after(2, true));
}

TEST(floating_point_flags_stay_clear)
{
	feclearexcept(FE_ALL_EXCEPT);
	start(MEAN, 0);
	next_choices();
	assert_int_equal(fetestexcept(FE_ALL_EXCEPT), 0);
}

TEST(reports_surround_the_calls)
{
	start(MEAN, 1);
	assert_story(ALLOCATES, 0, EXACT, 16, "call block(16 16384 16392)");
	assert_story(RESIZES, 16, EXACT, 32, "begin(16 16384 0) call block(32 16384 16392)");
	assert_story(RESIZES, 32, 1, 48, "free(32 0 0) call");
	assert_story(RELEASES, 48, 0, 0, "call");
	assert_story(ZEROES, 0, EXACT, 16, "begin(0 16384 0) call block(16 16384 16392)");
	assert_story(STRETCHES, 16, EXACT + 1, EXACT, "call");
	assert_story(STRETCHES, 16, 1, EXACT, "call free(16 0 0) block(16 16384 16392)");
	assert_story(RELEASES, 16, 0, 0, "free(16 0 0) call");
	assert_story(RELEASES, 0, 0, 0, "call");
	assert_story(COPIES, 16, 0, 16, "call");
	assert_story(COPIES, 0, 0, 16, "call block(16 16392 16392)");
	assert_story(RESIZES, 16, 0, 0, "free(16 0 0) call");
}

TEST(a_failure_keeps_the_old_block)
{
	start(MEAN, 1);
	assert_story(ALLOCATES, 0, EXACT, 0, "call");
	assert_story(ALLOCATES | STORES, 0, EXACT, ENOMEM, "call");
	assert_story(ALLOCATES, 0, EXACT, 16, "call block(16 16384 16392)");
	assert_story(RESIZES, 16, 99999, 0,
		     "begin(16 99999 0) call block(0 99999 0) block(16 16384 16392)");
	assert_story(RESIZES, 16, 1, 0, "free(16 0 0) call block(16 16384 16392)");
	assert_story(RESIZES | RELEASES_ANYWAY, 16, 1, 0, "free(16 0 0) call");
}

/* Linked in place of syscall(), so that no level can be mapped. */
long __wrap_syscall(long number, ...);
long __wrap_syscall(long number, ...)
{
	(void)number;
	errno = ENOMEM;
	return -1;
}

TEST(a_full_table_stops_the_sampling)
{
	uint64_t address = 16;

	start(MEAN, 1);
	while (table_insert(address, 1, 1))
		address += 16;
	assert_story(ZEROES, 0, EXACT, address,
		     "begin(0 16384 0) call state(3 4096 0) block(0 16384 0)");
	assert_int_equal(sampler_state.sampling, SAMPLING_FULL);
	assert_story(RELEASES, 16, 0, 0, "free(16 0 0) call");
	assert_story(ALLOCATES, 0, EXACT, 16, "call");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(estimates_are_unbiased),
		cmocka_unit_test(exact_sizes_are_always_sampled),
		cmocka_unit_test(first_blocks_are_unbiased),
		cmocka_unit_test(a_seed_repeats_but_no_child_does),
		cmocka_unit_test(floating_point_flags_stay_clear),
		cmocka_unit_test(reports_surround_the_calls),
		cmocka_unit_test(a_failure_keeps_the_old_block),
		cmocka_unit_test(a_full_table_stops_the_sampling),
	};

	story = g_string_new(NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
