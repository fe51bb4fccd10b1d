/* The ring's reader, on a file that has the kernel's layout. */
#include <linux/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/ring.h"
#include "control.h"
#include "unit.h"

#define PAGE 4096
#define RING_BYTES (8 << 20)

static int fd;
static unsigned long produced;

static int create_ring(void **state)
{
	fd = memfd_create("ring", 0);
	produced = 0;
	assert_int_equal(ftruncate(fd, 2 * PAGE + 2 * RING_BYTES), 0);
	*state = ring_create(fd, RING_BYTES);
	return !*state;
}

static int destroy_ring(void **state)
{
	ring_destroy(*state);
	return close(fd);
}

static void put(off_t offset, const void *bytes, size_t size)
{
	assert_int_equal(pwrite(fd, bytes, size, offset), size);
}

/* Returns where its header is. */
static off_t produce(uint32_t size, uint32_t flags, char filling)
{
	off_t header = (off_t)(2 * PAGE + produced % RING_BYTES);
	g_autofree char *bytes = g_strnfill(size, filling);

	put(header, &(uint32_t){size | flags}, sizeof(uint32_t));
	put(header + BPF_RINGBUF_HDR_SZ, bytes, size);
	produced += BPF_RINGBUF_HDR_SZ + (size + 7) / 8 * 8;
	put(PAGE, &produced, sizeof(produced));
	return header;
}

static void assert_next(struct ring *ring, size_t expected, char filling)
{
	g_autofree char *bytes = g_strnfill(expected, filling);
	size_t size = 0;
	const void *record = ring_peek(ring, &size);

	assert_non_null(record);
	assert_int_equal(size, expected);
	assert_int_equal(memcmp(record, bytes, size), 0);
	ring_release(ring);
}

TEST(a_half_written_record_holds_back_those_after_it)
{
	off_t busy = produce(21, BPF_RINGBUF_BUSY_BIT, 'a');

	produce(40, BPF_RINGBUF_DISCARD_BIT, 'b');
	produce(24, 0, 'c');
	assert_null(ring_peek(*state, &(size_t){0}));
	put(busy, &(uint32_t){21}, sizeof(uint32_t));
	assert_next(*state, 21, 'a');
	assert_next(*state, 24, 'c');
	assert_null(ring_peek(*state, &(size_t){0}));
	assert_int_equal(*(const unsigned long *)ring_first_page(*state), produced);
}

TEST(the_largest_records_are_whole_across_windows_and_the_rings_end)
{
	for (char filling = 'a'; produced < 2 * RING_BYTES; filling++) {
		produce(MAX_STACK_SIZE + 200, 0, filling);
		assert_next(*state, MAX_STACK_SIZE + 200, filling);
	}
	assert_int_equal(ring_failure(*state), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_half_written_record_holds_back_those_after_it,
						create_ring, destroy_ring),
		cmocka_unit_test_setup_teardown(
			the_largest_records_are_whole_across_windows_and_the_rings_end, create_ring,
			destroy_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
