/* The ways in which anonymous memory becomes resident. */
#include "support/workload.h"

#include <alloca.h>
#include <sys/random.h>
#include <sys/uio.h>

WRITER(first_writer)
WRITER(second_writer)
READER(reader)

SITE char *map_anonymous(size_t length, int flags)
{
	char *start = mmap(NULL, length, READ_WRITE, PRIVATE_ANONYMOUS | flags, -1, 0);

	MUST(start != MAP_FAILED);
	return start;
}

SCENARIO(small_pages)
{
	char *memory = area(4 * MIB);

	first_writer(memory, MIB + PAGE);
	second_writer(memory, 3 * MIB);
	claim("first_writer", memory, MIB + PAGE);
	claim("second_writer", memory + MIB + PAGE, 3 * MIB - PAGE);
	hold("written");
}

SCENARIO(scattered_pages)
{
	const size_t length = 8 * MIB;
	char *memory = area(length);

	for (size_t offset = length / 2; offset > 0; offset -= 2 * PAGE)
		first_writer(memory + offset - PAGE, PAGE);
	for (size_t i = 0; i < 300; i++)
		second_writer(memory + length / 2 + i * 337 * PAGE % (length / 2), PAGE);
	claim("first_writer", memory, length / 2);
	claim("second_writer", memory + length / 2, length / 2);
	hold("written");
}

SCENARIO(mapper_and_toucher_differ)
{
	char *memory = map_anonymous(MIB, 0);

	MUST(madvise(memory, MIB, MADV_NOHUGEPAGE) == 0);
	first_writer(memory, 100 * PAGE);
	claim("first_writer", memory, MIB);
	claim_nothing("map_anonymous");
	claim_mapper("map_anonymous", memory, MIB);
	hold("written");
}

SCENARIO(huge_pages)
{
	char *memory = huge_area(4 * HUGE_PAGE);

	first_writer(memory + 77 * PAGE, PAGE);
	second_writer(memory + HUGE_PAGE, 2 * HUGE_PAGE);
	allow_huge_pages(false);
	claim("first_writer", memory, HUGE_PAGE);
	claim("second_writer", memory + HUGE_PAGE, 3 * HUGE_PAGE);
	hold("whole");

	MUST(munmap(memory + 100 * PAGE, 10 * PAGE) == 0);
	MUST(madvise(memory + 2 * HUGE_PAGE - 3 * PAGE, 7 * PAGE, MADV_DONTNEED) == 0);
	claim("first_writer", memory, HUGE_PAGE);
	claim("second_writer", memory + HUGE_PAGE, 3 * HUGE_PAGE);
	hold("split");
}

static void read_then_write(char *memory, size_t length)
{
	reader(memory, length);
	claim_nothing("reader");
	hold("read");

	first_writer(memory + length / 2, 5 * PAGE);
	allow_huge_pages(false);
	claim_nothing("reader");
	claim("first_writer", memory, length);
	hold("written");

	MUST(munmap(memory, length) == 0);
	claim_nothing("first_writer");
	hold("unmapped");
}

SCENARIO(zero_page)
{
	read_then_write(area(2 * MIB), 2 * MIB);
}

SCENARIO(huge_zero_page)
{
	read_then_write(huge_area(4 * HUGE_PAGE), 4 * HUGE_PAGE);
}

SITE void read_file_into(int fd, char *start, size_t length)
{
	MUST(pread(fd, start, length, 0) == (ssize_t)length);
}

SITE void scatter_into(int fd, char *first, char *second, size_t length)
{
	MUST(preadv(fd, (struct iovec[]){{first, length}, {second, length}}, 2, 0) ==
	     2 * (ssize_t)length);
}

SITE void randomise(char *start, size_t length)
{
	MUST(getrandom(start, length, 0) == (ssize_t)length);
}

SITE void write_file_from(int fd, const char *start, size_t length)
{
	MUST(pwrite(fd, start, length, 0) == (ssize_t)length);
}

SCENARIO(faults_inside_syscalls)
{
	char *memory = area(4 * MIB);
	int fd = data_file(MIB);

	read_file_into(fd, memory + 100, MIB - PAGE);
	scatter_into(fd, memory + MIB, memory + MIB + MIB / 2, 9 * PAGE);
	randomise(memory + 2 * MIB + PAGE - 8, 16);
	write_file_from(fd, memory + 3 * MIB, MIB);
	claim("read_file_into", memory, MIB);
	claim("scatter_into", memory + MIB, MIB);
	claim("randomise", memory + 2 * MIB, MIB);
	claim_nothing("write_file_from");
	hold("copied");
}

SCENARIO(map_populate)
{
	claim("map_anonymous", map_anonymous(5 * MIB + PAGE, MAP_POPULATE), 5 * MIB + PAGE);
	hold("populated");
}

SCENARIO(map_locked)
{
	claim("map_anonymous", map_anonymous(MIB, MAP_LOCKED), MIB);
	hold("locked");
}

SITE void populate(char *start, size_t length, int advice)
{
	MUST(madvise(start, length, advice) == 0);
}

SCENARIO(populate_around_resident_pages)
{
	char *memory = area(2 * MIB), *unread = area(MIB);

	first_writer(memory + MIB / 2, MIB / 2);
	reader(memory + MIB, MIB / 4);
	populate(memory, 2 * MIB, MADV_POPULATE_WRITE);
	populate(unread, MIB, MADV_POPULATE_READ);
	claim("first_writer", memory + MIB / 2, MIB / 2);
	claim("populate", memory, MIB / 2);
	claim("populate", memory + MIB, MIB);
	hold("populated");
}

SITE void fail_to_populate(char *start, size_t length)
{
	MUST(madvise(start, length, MADV_POPULATE_WRITE) != 0);
}

/* Some kernels stop at the hole, and others go on after it. */
SCENARIO(populate_fails_at_a_hole)
{
	char *memory = area(2 * MIB);

	MUST(munmap(memory + MIB, PAGE) == 0);
	fail_to_populate(memory, 2 * MIB);
	claim("fail_to_populate", memory, 2 * MIB);
	hold("populated");
}

SITE void lock(char *start, size_t length, unsigned flags)
{
	MUST((flags ? mlock2(start, length, flags) : mlock(start, length)) == 0);
}

SCENARIO(mlock_populates)
{
	char *memory = area(2 * MIB);

	first_writer(memory + 10 * PAGE, 10 * PAGE);
	lock(memory + 5, MIB - 10, 0);
	lock(memory + MIB, MIB, MLOCK_ONFAULT);
	second_writer(memory + MIB, 3 * PAGE);
	MUST(munlock(memory, MIB) == 0);
	claim("first_writer", memory + 10 * PAGE, 10 * PAGE);
	claim("lock", memory, 10 * PAGE);
	claim("lock", memory + 20 * PAGE, MIB - 20 * PAGE);
	claim("second_writer", memory + MIB, MIB);
	hold("locked");
}

SITE void lock_everything(void)
{
	MUST(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
}

SCENARIO(mlockall_populates_now_and_later)
{
	char *memory = area(MIB);

	lock_everything();
	first_writer(memory, MIB);
	claim("map_anonymous", map_anonymous(MIB, 0), MIB);
	claim_nothing("first_writer");
	hold("locked");
}

SCENARIO(stack_growth)
{
	const size_t length = 3 * MIB;
	char *lowest = alloca(length + MIB);
	char *memory = lowest + PAGE - (uintptr_t)lowest % PAGE + 16 * PAGE;

	/* Linux 6.1 gives a stack huge pages too, which would reach past the claim. */
	allow_huge_pages(false);
	/* The call itself pushes onto the new end of the stack. */
	warm_up();
	first_writer(memory, length);
	claim("first_writer", memory, length);
	hold("grown");
}

#ifdef __x86_64__
SCENARIO(terabyte_reservation)
{
	const size_t terabyte = MIB * MIB;
	char *memory =
		mmap(NULL, 4 * terabyte, PROT_NONE, PRIVATE_ANONYMOUS | MAP_NORESERVE, -1, 0);

	MUST(memory != MAP_FAILED && madvise(memory, 4 * terabyte, MADV_NOHUGEPAGE) == 0);
	for (size_t i = 0; i < 4; i++) {
		MUST(mprotect(memory + i * terabyte, MIB, READ_WRITE) == 0);
		first_writer(memory + i * terabyte, MIB);
		claim("first_writer", memory + i * terabyte, MIB);
	}
	hold("touched");

	MUST(madvise(memory, 2 * terabyte, MADV_DONTNEED) == 0);
	MUST(munmap(memory + 3 * terabyte, terabyte) == 0);
	claim("first_writer", memory + 2 * terabyte, MIB);
	hold("released");
}
#endif
