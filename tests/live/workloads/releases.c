/* The ways in which anonymous memory is released, replaced and moved. */
#include "support/workload.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

WRITER(first_writer)
WRITER(second_writer)
WRITER(late_writer)

#define LENGTH (2 * MIB)
#define HALF (LENGTH / 2)

/* An area whose halves have different owners. */
static char *halves(void)
{
	char *memory = area(LENGTH);

	first_writer(memory, HALF);
	second_writer(memory + HALF, HALF);
	return memory;
}

static void hold_halves(const char *mark, const char *memory)
{
	claim("first_writer", memory, HALF);
	claim("second_writer", memory + HALF, HALF);
	hold(mark);
}

/* Holds while `late_writer` owns [start, end) of halves(), which must straddle the middle. */
static void hold_rewritten(const char *mark, char *memory, size_t start, size_t end)
{
	late_writer(memory + start, end - start);
	claim("first_writer", memory, start);
	claim("late_writer", memory + start, end - start);
	claim("second_writer", memory + end, LENGTH - end);
	hold(mark);
}

SITE void *map_over(char *start, size_t length, int flags, int fd)
{
	return mmap(start, length, READ_WRITE, MAP_PRIVATE | flags, fd, 0);
}

SCENARIO(munmap_whole_and_partial)
{
	char *memory = halves();

	MUST(munmap(memory, 3 * PAGE) == 0);
	MUST(munmap(memory + HALF - 5 * PAGE, 12 * PAGE + 1) == 0);
	MUST(munmap(memory + LENGTH - PAGE, PAGE) == 0);
	hold_halves("holed", memory);

	MUST(munmap(memory, LENGTH) == 0);
	claim_nothing("first_writer");
	claim_nothing("second_writer");
	hold("gone");
}

SCENARIO(failed_calls_change_nothing)
{
	char *memory = halves();

	MUST(munmap(memory + 1, HALF) != 0);
	MUST(munmap(memory, 0) != 0);
	MUST(munmap(memory, SIZE_MAX - PAGE) != 0);
	MUST(madvise(memory + 1, HALF, MADV_DONTNEED) != 0);
	MUST(madvise(memory, HALF, MADV_REMOVE) != 0);
	MUST(map_over(memory, HALF, MAP_FIXED, -1) == MAP_FAILED);
	MUST(map_over(memory, HALF, MAP_FIXED_NOREPLACE | MAP_ANONYMOUS, -1) == MAP_FAILED);
	MUST(mremap(memory, LENGTH, 2 * LENGTH, 0) == MAP_FAILED);
	MUST(mremap(memory, HALF, HALF, MREMAP_MAYMOVE | MREMAP_FIXED, memory + PAGE) ==
	     MAP_FAILED);
	hold_halves("refused", memory);
}

SCENARIO(map_fixed_replaces)
{
	char *memory = halves();

	MUST(map_over(memory + HALF / 2, HALF, MAP_FIXED | MAP_ANONYMOUS, -1) != MAP_FAILED);
	hold_halves("replaced", memory);
	claim_mapper("map_over", memory + HALF / 2, HALF);
	hold_rewritten("rewritten", memory, HALF / 2, HALF / 2 + HALF);
}

SCENARIO(map_fixed_replaces_and_populates)
{
	char *memory = halves();

	MUST(map_over(memory, HALF, MAP_FIXED | MAP_ANONYMOUS | MAP_POPULATE, -1) != MAP_FAILED);
	claim_nothing("first_writer");
	claim("map_over", memory, HALF);
	claim("second_writer", memory + HALF, HALF);
	hold("replaced");
}

SITE char *move_break(char *to)
{
	return (char *)syscall(SYS_brk, to);
}

SCENARIO(brk_both_ways)
{
	char *heap = move_break(NULL);

	heap += -(uintptr_t)heap % PAGE;
	MUST(move_break(heap + MIB) == heap + MIB);
	first_writer(heap, MIB);
	claim("first_writer", heap, MIB);
	claim_mapper("move_break", heap, MIB);
	hold("grown");

	MUST(move_break(heap + MIB / 2 + 1) == heap + MIB / 2 + 1);
	MUST(move_break((char *)-PAGE) == heap + MIB / 2 + 1);
	claim("first_writer", heap, MIB);
	hold("shrunk");

	MUST(move_break(heap + MIB) == heap + MIB);
	second_writer(heap, MIB);
	claim("first_writer", heap, MIB / 2 + PAGE);
	claim("second_writer", heap + MIB / 2 + PAGE, MIB / 2 - PAGE);
	hold("regrown");
}

SITE char *remap(char *start, size_t length, size_t new_length, int flags, char *to)
{
	char *result = mremap(start, length, new_length, flags, to);

	MUST(result != MAP_FAILED);
	return result;
}

SCENARIO(mremap_in_place)
{
	char *memory = halves();

	remap(memory, LENGTH, HALF + PAGE, 0, NULL);
	hold_halves("shrunk", memory);

	remap(memory, HALF + PAGE, LENGTH, 0, NULL);
	late_writer(memory, LENGTH);
	claim("first_writer", memory, HALF);
	claim("second_writer", memory + HALF, PAGE);
	claim("late_writer", memory + HALF + PAGE, HALF - PAGE);
	hold("grown");
}

SCENARIO(mremap_moves_and_grows)
{
	char *memory = remap(halves(), LENGTH, 3 * LENGTH, MREMAP_MAYMOVE, NULL);

	late_writer(memory, 2 * LENGTH);
	MUST(munmap(memory + HALF - PAGE, 3 * PAGE) == 0);
	claim("late_writer", memory + LENGTH, 2 * LENGTH);
	hold_halves("moved", memory);
}

SCENARIO(mremap_onto_resident_pages)
{
	char *memory = halves(), *target = area(LENGTH);

	late_writer(target, LENGTH);
	remap(memory + HALF / 2, HALF + HALF / 2, HALF, MREMAP_MAYMOVE | MREMAP_FIXED, target);
	claim("first_writer", memory, HALF);
	claim("first_writer", target, HALF / 2);
	claim("second_writer", target + HALF / 2, HALF / 2);
	claim("late_writer", target + HALF, HALF);
	hold("moved");
}

SCENARIO(mremap_dontunmap)
{
	char *memory = halves();
	char *moved = remap(memory, LENGTH, LENGTH, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);

	late_writer(memory, HALF);
	claim("late_writer", memory, LENGTH);
	hold_halves("moved", moved);
}

SCENARIO(mremap_huge_pages)
{
	char *memory = huge_area(2 * HUGE_PAGE), *target = area(3 * HUGE_PAGE) + 3 * PAGE;

	first_writer(memory, HUGE_PAGE);
	second_writer(memory + HUGE_PAGE, HUGE_PAGE);
	allow_huge_pages(false);
	remap(memory, 2 * HUGE_PAGE, 2 * HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target);
	MUST(munmap(target + HUGE_PAGE - PAGE, 4 * PAGE) == 0);
	claim("first_writer", target, HUGE_PAGE);
	claim("second_writer", target + HUGE_PAGE, HUGE_PAGE);
	hold("moved");
}

SCENARIO(mremap_populates_locked_memory)
{
	char *memory = halves();

	MUST(mlock(memory, LENGTH) == 0);
	memory = remap(memory, LENGTH, LENGTH + HALF, MREMAP_MAYMOVE, NULL);
	claim("remap", memory + LENGTH, HALF);
	hold_halves("grown", memory);
}

/* A userfaultfd that handles the missing pages of a range. */
static int handle_faults(const char *start, size_t length)
{
	struct uffdio_register range = {
		{(uintptr_t)start, length}, UFFDIO_REGISTER_MODE_MISSING, 0};
	int fd = syscall(SYS_userfaultfd, 0);

	MUST(ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
	MUST(ioctl(fd, UFFDIO_REGISTER, &range) == 0);
	return fd;
}

static bool is_mapped(char *page)
{
	return msync(page, PAGE, MS_ASYNC) == 0;
}

/*
 * Moves halves() with a gap between them onto resident pages. Before Linux 6.17 the call fails, and
 * may have unmapped the target. With `stops_half_way`, later kernels refuse the second half.
 */
static void move_two_regions(int flags, bool stops_half_way)
{
	const size_t gap = 9 * PAGE;
	char *memory = halves(), *target = area(LENGTH), *first = memory, *second = memory;

	late_writer(target, LENGTH);
	MUST(munmap(memory + HALF - gap, gap) == 0);
	if (stops_half_way)
		handle_faults(memory + HALF, HALF);
	if (mremap(memory, LENGTH, LENGTH, MREMAP_MAYMOVE | MREMAP_FIXED | flags, target) == target)
		first = second = target;
	else if (!is_mapped(memory))
		first = target;
	MUST(munmap(first, PAGE) == 0);
	claim("first_writer", first, HALF - gap);
	claim("second_writer", second + HALF, HALF);
	if (first != target && is_mapped(target))
		claim("late_writer", target, HALF - gap);
	if (is_mapped(target + HALF - gap))
		claim("late_writer", target + HALF - gap, second == target ? gap : gap + HALF);
	else
		claim_nothing("late_writer");
	hold("moved");
}

SCENARIO(mremap_spares_pages_under_a_gap)
{
	move_two_regions(0, false);
}

SCENARIO(mremap_dontunmap_spares_pages_under_a_gap)
{
	move_two_regions(MREMAP_DONTUNMAP, false);
}

SCENARIO(mremap_fails_half_way)
{
	move_two_regions(0, true);
}

/* Linux 6.8's struct uffdio_move. Earlier kernels refuse it, and the pages stay where they are. */
struct page_move {
	uint64_t to, from, length, mode;
	int64_t moved;
};

#define MOVE_PAGES _IOWR(UFFDIO, 5, struct page_move)

/* The move stops at a missing page of the source. */
static void move_halves(size_t missing_from)
{
	char *memory = halves(), *target = area(LENGTH);
	struct page_move move = {(uintptr_t)target, (uintptr_t)memory, LENGTH, 0, 0};

	MUST(madvise(memory + missing_from, missing_from < LENGTH ? PAGE : 0, MADV_DONTNEED) == 0);
	ioctl(handle_faults(target, LENGTH), MOVE_PAGES, &move);
	MUST(move.moved == (int64_t)missing_from || errno == EINVAL);
	MUST(munmap(target + HALF - PAGE, 3 * PAGE) == 0 && munmap(memory, 5 * PAGE) == 0);
	claim("first_writer", target, HALF);
	claim("second_writer", target + HALF, HALF);
	hold_halves("moved", memory);
}

SCENARIO(userfaultfd_moves_pages)
{
	move_halves(LENGTH);
}

SCENARIO(userfaultfd_moves_some_pages)
{
	move_halves(HALF + 20 * PAGE);
}

SCENARIO(mprotect_keeps_pages)
{
	char *memory = halves();

	MUST(mprotect(memory + PAGE, HALF, PROT_NONE) == 0);
	MUST(mprotect(memory + HALF + 9 * PAGE, 9 * PAGE, PROT_READ) == 0);
	hold_halves("protected", memory);

	MUST(mprotect(memory, LENGTH, READ_WRITE) == 0);
	late_writer(memory, LENGTH);
	claim_nothing("late_writer");
	hold_halves("rewritten", memory);
}

static void discard_the_middle(char *memory, int advice)
{
	MUST(madvise(memory + HALF - 7 * PAGE, 20 * PAGE, advice) == 0);
	hold_halves("discarded", memory);
	hold_rewritten("rewritten", memory, HALF - 7 * PAGE, HALF + 13 * PAGE);
}

SCENARIO(dontneed)
{
	discard_the_middle(halves(), MADV_DONTNEED);
}

SCENARIO(dontneed_locked)
{
	char *memory = halves();

	MUST(mlock(memory, LENGTH) == 0);
	discard_the_middle(memory, MADV_DONTNEED_LOCKED);
}

SCENARIO(dontneed_fails_but_passes_a_hole)
{
	char *memory = halves();

	MUST(munmap(memory + HALF, PAGE) == 0);
	MUST(madvise(memory + HALF / 2, HALF, MADV_DONTNEED) != 0);
	hold_halves("discarded", memory);
}

SCENARIO(dontneed_fails_and_stops_at_a_lock)
{
	char *memory = halves();

	MUST(mlock(memory + HALF / 2, PAGE) == 0);
	MUST(madvise(memory, LENGTH, MADV_DONTNEED) != 0);
	hold_halves("discarded", memory);
}

SCENARIO(advice_that_keeps_pages)
{
	char *memory = halves();

	MUST(madvise(memory, HALF, MADV_FREE) == 0);
	MUST(madvise(memory + HALF, HALF, MADV_COLD) == 0);
	MUST(madvise(memory, LENGTH, MADV_WILLNEED) == 0);
	late_writer(memory, HALF / 2);
	claim_nothing("late_writer");
	hold_halves("advised", memory);
}
