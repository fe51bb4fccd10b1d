/* Threads that work side by side, and that race. */
#include "support/workload.h"

#include <pthread.h>
#include <stdlib.h>

WRITER(even_writer)
WRITER(odd_writer)
WRITER(racing_writer)
READER(racing_reader)

#define THREADS 4
#define LENGTH (8 * MIB)

static char *shared, *own[THREADS];

static void write_as(size_t thread, char *start, size_t length)
{
	(thread % 2 ? odd_writer : even_writer)(start, length);
}

static void hold_own(const char *mark, size_t length)
{
	for (size_t i = 0; i < THREADS; i++)
		claim(i % 2 ? "odd_writer" : "even_writer", own[i], length);
	hold(mark);
}

static void write_own(size_t thread)
{
	write_as(thread, own[thread], LENGTH);
}

static void release_a_neighbours(size_t thread)
{
	MUST(munmap(own[(thread + 1) % THREADS], (thread + 1) * MIB) == 0);
}

SCENARIO(owners_lose_what_others_release)
{
	for (size_t i = 0; i < THREADS; i++)
		own[i] = area(LENGTH);
	run_threads(THREADS, write_own);
	hold_own("written", LENGTH);
	run_threads(THREADS, release_a_neighbours);
	hold_own("released", LENGTH);
}

static void write_shared(size_t thread)
{
	(void)thread;
	racing_writer(shared, LENGTH);
}

static void read_shared(size_t thread)
{
	(void)thread;
	racing_reader(shared, LENGTH);
}

static void race(void (*body)(size_t), const char *site, char *memory)
{
	shared = memory;
	run_threads(THREADS, body);
	allow_huge_pages(false);
	claim(site, shared, LENGTH);
	hold("raced");

	MUST(munmap(shared + MIB + PAGE, LENGTH / 2) == 0);
	claim(site, shared, LENGTH);
	hold("halved");
}

SCENARIO(race_for_small_pages)
{
	race(write_shared, "racing_writer", area(LENGTH));
}

SCENARIO(race_for_huge_pages)
{
	race(write_shared, "racing_writer", huge_area(LENGTH));
}

SCENARIO(race_for_file_pages)
{
	race(read_shared, "racing_reader",
	     map_file(data_file(LENGTH), LENGTH, PROT_READ, MAP_PRIVATE));
}

SCENARIO(race_to_copy_file_pages)
{
	race(write_shared, "racing_writer",
	     map_file(data_file(LENGTH), LENGTH, READ_WRITE, MAP_PRIVATE));
}

SCENARIO(race_for_shared_memory)
{
	race(write_shared, "racing_writer",
	     map_file(memory_file(LENGTH), LENGTH, READ_WRITE, MAP_SHARED));
}

static void write_or_discard(size_t thread)
{
	for (size_t round = 0; round < 400; round++) {
		char *block = shared + round % 8 * 16 * PAGE;

		if (thread % 2)
			MUST(madvise(block, 12 * PAGE, MADV_DONTNEED) == 0);
		racing_writer(block, (thread % 2 ? 4 : 16) * PAGE);
	}
	racing_writer(shared + LENGTH - PAGE, PAGE);
}

SCENARIO(race_with_dontneed)
{
	race(write_or_discard, "racing_writer", area(LENGTH));
}

#define BLOCK (8 * PAGE)

/* The kernel hands each thread the addresses that another has just unmapped. */
static void map_and_unmap(size_t thread)
{
	for (size_t round = 0; round < 1000; round++) {
		if (own[thread])
			MUST(munmap(own[thread], BLOCK) == 0);
		own[thread] = mmap(NULL, BLOCK, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
		MUST(own[thread] != MAP_FAILED);
		write_as(thread, own[thread], BLOCK);
	}
}

SCENARIO(race_for_addresses)
{
	run_threads(THREADS, map_and_unmap);
	hold_own("raced", BLOCK);
}

static pthread_t leader;

static void *outlive_the_leader(void *unused)
{
	(void)unused;
	pthread_join(leader, NULL);
	warm_up();
	odd_writer(shared + MIB, MIB);
	claim("even_writer", shared, MIB);
	claim("odd_writer", shared + MIB, MIB);
	/* The link goes when the leader has let go of the address space. */
	while (access("/proc/self/exe", F_OK) == 0)
		usleep(1000);
	hold("leaderless");
	exit(EXIT_SUCCESS);
}

SCENARIO(leader_exits_first)
{
	pthread_t thread;

	shared = area(LENGTH);
	even_writer(shared, MIB);
	leader = pthread_self();
	MUST(pthread_create(&thread, NULL, outlive_the_leader, NULL) == 0);
	pthread_exit(NULL);
}
