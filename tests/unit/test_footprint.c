/* The sizes of the ring and the maps, for machines that the live tests do not have. */
#include "capture/footprint.h"
#include "control.h"
#include "unit.h"

#define MIB (UINT64_C(1) << 20)

TEST(the_ring_follows_the_memory_within_bounds)
{
	assert_int_equal(footprint_ring_size(0), MIB);
	assert_int_equal(footprint_ring_size(256 * MIB), 8 * MIB);
	assert_int_equal(footprint_ring_size(768 * MIB), 16 * MIB);
	assert_int_equal(footprint_ring_size(1950 * MIB), 64 * MIB);
	assert_int_equal(footprint_ring_size(UINT64_MAX), 64 * MIB);
}

TEST(many_possible_cpus_cost_spaces_and_not_memory)
{
	assert_int_equal(footprint_space_count(256 * MIB, 2), 8192);
	assert_int_equal(footprint_space_count(256 * MIB, 240), 1024);
	assert_int_equal(footprint_space_count(16384 * MIB, 240), MAX_SPACES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_ring_follows_the_memory_within_bounds),
		cmocka_unit_test(many_possible_cpus_cost_spaces_and_not_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
