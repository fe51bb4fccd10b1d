/* Pages of files and of shared memory. */
#include "support/workload.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/shm.h>

READER(first_reader)
READER(second_reader)
WRITER(writer)

#define LENGTH (2 * MIB)
#define HALF (LENGTH / 2)

static void read_sparsely(char *memory)
{
	for (size_t offset = 3 * PAGE; offset < HALF; offset += 41 * PAGE)
		first_reader(memory + offset, PAGE);
	second_reader(memory + HALF, HALF);
	claim("first_reader", memory, HALF);
	claim("second_reader", memory + HALF, HALF);
	hold("read");
}

/* Separate regions, so that no read maps pages in the other half. */
static char *two_halves(int fd, int protection, int flags)
{
	char *memory = map_file(fd, LENGTH, protection, flags);

	MUST(madvise(memory, HALF, MADV_DONTDUMP) == 0);
	return memory;
}

SCENARIO(fault_around)
{
	read_sparsely(two_halves(data_file(LENGTH), PROT_READ, MAP_PRIVATE));
}

/* Where a fault maps a whole large folio, it fills gaps far outside the fault-around window. */
SCENARIO(gaps_between_copies)
{
	int fd = data_file(PAGE);
	char *memory;

	/* One large write makes large folios. */
	MUST(ftruncate(fd, 0) == 0 && pwrite(fd, area(LENGTH), LENGTH, 0) == LENGTH);
	memory = map_file(fd, LENGTH, READ_WRITE, MAP_PRIVATE);
	for (size_t offset = 0; offset < LENGTH; offset += 64 * PAGE)
		writer(memory + offset + PAGE, 63 * PAGE);
	for (size_t offset = 0; offset < LENGTH; offset += 64 * PAGE) {
		first_reader(memory + offset, PAGE);
		claim("first_reader", memory + offset, PAGE);
	}
	hold("read");
}

SCENARIO(major_faults)
{
	int fd = data_file(LENGTH);

	evict(fd);
	read_sparsely(two_halves(fd, PROT_READ, MAP_SHARED));
}

SCENARIO(fault_around_in_a_small_region)
{
	char *memory = area(LENGTH) + 5 * PAGE;

	MUST(mmap(memory, 21 * PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, data_file(HALF),
		  3 * PAGE) == memory);
	first_reader(memory + 20 * PAGE, PAGE);
	claim("first_reader", memory, 21 * PAGE);
	hold("read");
}

SCENARIO(fault_around_skips_holes)
{
	int fd = memory_file(LENGTH);

	for (size_t offset = 0; offset < LENGTH; offset += 3 * PAGE)
		MUST(pwrite(fd, "x", 1, offset) == 1);
	read_sparsely(two_halves(fd, PROT_READ, MAP_SHARED));
}

SCENARIO(copy_on_write)
{
	char *memory = two_halves(data_file(LENGTH), READ_WRITE, MAP_PRIVATE);

	first_reader(memory, HALF);
	writer(memory + HALF / 2, HALF);
	claim("first_reader", memory, HALF / 2);
	claim("writer", memory + HALF / 2, HALF + HALF / 2);
	hold("copied");

	MUST(madvise(memory + HALF, HALF, MADV_DONTNEED) == 0);
	second_reader(memory + HALF, HALF);
	claim("first_reader", memory, HALF / 2);
	claim("writer", memory + HALF / 2, HALF / 2);
	claim("second_reader", memory + HALF, HALF);
	hold("reverted");
}

SCENARIO(shared_writes_keep_the_owner)
{
	char *memory = two_halves(data_file(LENGTH), READ_WRITE, MAP_SHARED);

	first_reader(memory, HALF);
	writer(memory, LENGTH);
	MUST(msync(memory, LENGTH, MS_SYNC) == 0);
	writer(memory, LENGTH);
	claim("first_reader", memory, HALF);
	claim("writer", memory + HALF, HALF);
	hold("written");
}

SITE char *map_populated(int fd, int protection, int flags)
{
	char *memory = mmap(NULL, HALF, protection, flags | MAP_POPULATE, fd, 0);

	MUST(memory != MAP_FAILED);
	return memory;
}

SCENARIO(populate)
{
	claim("map_populated", map_populated(data_file(HALF), PROT_READ, MAP_PRIVATE), HALF);
	claim("map_populated", map_populated(data_file(HALF), READ_WRITE, MAP_PRIVATE), HALF);
	claim("map_populated", map_populated(data_file(HALF / 2), PROT_READ, MAP_SHARED), HALF);
	claim("map_populated", map_populated(memory_file(HALF), READ_WRITE, MAP_SHARED), HALF);
	hold("populated");
}

SITE void make_writable(char *start, size_t length)
{
	MUST(mprotect(start, length, READ_WRITE) == 0);
}

SCENARIO(mprotect_copies_locked_pages)
{
	char *memory = map_file(data_file(HALF), HALF, PROT_READ, MAP_PRIVATE);

	first_reader(memory, HALF);
	MUST(mlock(memory, HALF) == 0);
	make_writable(memory, HALF / 2);
	claim("make_writable", memory, HALF / 2);
	claim("first_reader", memory + HALF / 2, HALF / 2);
	hold("copied");
}

SCENARIO(shared_anonymous_memory)
{
	char *memory = map_file(-1, LENGTH, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS);

	writer(memory, HALF);
	first_reader(memory + HALF, HALF);
	MUST(madvise(memory, HALF / 2, MADV_DONTNEED) == 0);
	MUST(madvise(memory + HALF, HALF / 2, MADV_REMOVE) == 0);
	claim("writer", memory, HALF);
	claim("first_reader", memory + HALF, HALF);
	hold("released");
}

SCENARIO(private_copies_of_shared_memory)
{
	int fd = memory_file(HALF);
	char *memory = map_file(fd, HALF, READ_WRITE, MAP_PRIVATE);

	first_reader(memory, HALF);
	writer(memory, HALF / 4);
	claim("writer", memory, HALF / 4);
	claim("first_reader", memory + HALF / 4, HALF - HALF / 4);
	hold("copied");
}

SCENARIO(mremap_duplicates_shared_memory)
{
	char *memory = map_file(memory_file(HALF), HALF, READ_WRITE, MAP_SHARED), *twin;

	writer(memory, HALF);
	twin = mremap(memory, 0, HALF, MREMAP_MAYMOVE);
	MUST(twin != MAP_FAILED);
	first_reader(twin, HALF / 2);
	claim("writer", memory, HALF);
	claim("first_reader", twin, HALF);
	hold("duplicated");
}

SITE char *attach(int segment, char *at, int flags)
{
	char *memory = shmat(segment, at, flags);

	MUST(memory != (char *)-1);
	return memory;
}

SCENARIO(shmat_and_shmdt)
{
	int segment = shmget(IPC_PRIVATE, HALF + 1, 0600);
	char *memory = attach(segment, NULL, 0), *replaced = area(LENGTH);

	MUST(shmctl(segment, IPC_RMID, NULL) == 0);
	writer(memory, HALF + 1);
	writer(replaced, LENGTH);
	first_reader(attach(segment, replaced, SHM_REMAP | SHM_RDONLY), HALF / 2);
	claim("writer", memory, HALF + 1);
	claim("writer", replaced + HALF + PAGE, HALF - PAGE);
	claim("first_reader", replaced, HALF + 1);
	hold("attached");

	/* shmdt() takes all pieces of a segment, however it was split. */
	MUST(mprotect(memory + PAGE, PAGE, PROT_READ) == 0);
	MUST(shmdt(memory) == 0);
	MUST(shmdt(replaced + PAGE) != 0);
	claim("writer", replaced + HALF + PAGE, HALF - PAGE);
	claim("first_reader", replaced, HALF + 1);
	hold("detached");
}

static sigjmp_buf recovery;

static void recover(int number)
{
	siglongjmp(recovery, number);
}

SCENARIO(faults_that_fail)
{
	char *memory = map_file(data_file(HALF), LENGTH, PROT_READ, MAP_SHARED);

	signal(SIGBUS, recover);
	signal(SIGSEGV, recover);
	if (!sigsetjmp(recovery, true))
		first_reader(memory + HALF, PAGE);
	if (!sigsetjmp(recovery, true))
		writer(memory, PAGE);
	second_reader(memory, HALF);
	claim_nothing("first_reader");
	claim_nothing("writer");
	claim("second_reader", memory, LENGTH);
	hold("recovered");
}

SITE void show_other_pages(char *start, size_t length, size_t from_page)
{
	MUST(remap_file_pages(start, length, 0, from_page, 0) == 0);
}

/* As many pages come as go, at the same addresses. */
SCENARIO(remap_file_pages_replaces)
{
	char *memory = map_file(memory_file(2 * MIB), MIB, READ_WRITE, MAP_SHARED);

	writer(memory, MIB);
	show_other_pages(memory, MIB / 2, MIB / PAGE);
	claim("show_other_pages", memory, MIB / 2);
	claim("writer", memory + MIB / 2, MIB / 2);
	hold("replaced");
}
