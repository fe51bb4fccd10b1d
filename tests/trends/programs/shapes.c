/* shapes MODE SECONDS. Like the others here it calls MODE 20 times a second, and catches up after a
 * delay. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KIB 1024L
#define MIB (1024 * KIB)
#define HZ 20L
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static long ticks;
static void *volatile last;

/* Each of these is a call site of its own, which allocates in blocks of 1 KiB. */
#define KEEPER(name)                                                                               \
	static void name(long bytes)                                                               \
	{                                                                                          \
		static long owed;                                                                  \
		for (owed += bytes; owed >= KIB; owed -= KIB)                                      \
			last = memset(malloc(KIB - 16), 1, KIB - 16);                              \
	}
KEEPER(keep_request)
KEEPER(keep_log_line)
KEEPER(fill_cache)
KEEPER(load_index)

static void run(void (*mode)(long), long count)
{
	struct timespec next;

	clock_gettime(CLOCK_MONOTONIC, &next);
	for (long tick = 0; tick < count; tick++) {
		mode(tick);
		next.tv_nsec += 1000000000 / HZ;
		next.tv_sec += next.tv_nsec / 1000000000;
		next.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
}

/* Fills a buffer over `period` ticks, and then gives it back. */
static void fill_batch(long tick, long period, long size)
{
	static char *batch;
	long step = size / period;

	if (!batch || tick % period == 0)
		batch = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			     0);
	memset(batch + tick % period * step, 1, step);
	if (tick % period == period - 1)
		munmap(batch, size);
}

static void idle(long tick)
{
	if (tick == 0)
		load_index(4 * MIB);
}

static void fast(long tick)
{
	keep_request(8 * MIB / HZ);
}

static void slow(long tick)
{
	keep_request(64 * KIB / HZ);
}

static void slow_in_large(long tick)
{
	if (tick == 0)
		load_index(400 * MIB);
	keep_request(128 * KIB / HZ);
}

static void freed_buffer(long tick)
{
	if (tick < 2 * HZ)
		fill_batch(tick, 2 * HZ, 64 * MIB);
	keep_request(2 * MIB / HZ);
}

static void cache(long tick)
{
	if (tick < 5 * HZ)
		fill_cache(6 * MIB / HZ);
}

static void after_cache(long tick)
{
	cache(tick);
	keep_request(512 * KIB / HZ);
}

static void random_cache(long tick)
{
	static void *slots[4000];

	for (int i = 0; i < 80; i++) {
		void **slot = &slots[random() % COUNT(slots)];

		if (!*slot)
			*slot = memset(malloc(8000), 1, 8000);
	}
}

static void short_teeth(long tick)
{
	fill_batch(tick, HZ, 8 * MIB);
}

static void long_teeth(long tick)
{
	fill_batch(tick, 5 * HZ, 32 * MIB);
}

static void under_teeth(long tick)
{
	fill_batch(tick, 2 * HZ, 16 * MIB);
	keep_request(MIB / HZ);
}

static void late(long tick)
{
	idle(tick);
	if (tick >= ticks / 2)
		keep_request(2 * MIB / HZ);
}

static void bursts(long tick)
{
	if (tick % (2 * HZ) == 0)
		keep_request(4 * MIB);
}

static void two_leaks(long tick)
{
	keep_request(3 * MIB / HZ);
	keep_log_line(MIB / HZ);
}

static void step(long tick)
{
	idle(tick);
	if (tick == 8 * HZ)
		fill_cache(24 * MIB);
}

static void random_bursts(long tick)
{
	static long age, length, size;

	if (age == length && random() % HZ == 0) {
		age = 0;
		length = 4 + random() % HZ;
		size = (1 + random() % 24) * MIB;
	}
	if (age < length)
		fill_batch(age++, length, size);
}

static void worker(long tick)
{
	keep_request(2 * MIB / HZ);
}

static void fork_worker(void (*mode)(long), long count)
{
	if (fork() == 0) {
		run(mode, count);
		_exit(0);
	}
}

static void one_worker(long tick)
{
	for (int i = 0; tick == 0 && i < 4; i++)
		fork_worker(i == 2 ? worker : idle, ticks);
}

/* Each of four workers leaks, but lives for only three seconds. */
static void recycled(long tick)
{
	if (tick % (3 * HZ / 4) == 0)
		fork_worker(worker, 3 * HZ);
}

#define PAGE (4 * KIB)
#define TABLE (96 * MIB)
static char *table;

/* Each writes to the table's next pages, and starts over at its end. */
#define WRITER(name)                                                                               \
	static void name(long bytes)                                                               \
	{                                                                                          \
		static long done;                                                                  \
		for (long end = done + bytes; done < end; done += PAGE)                            \
			table[done % TABLE]++;                                                     \
	}
WRITER(load_table)
WRITER(count_reference)
WRITER(scan_table)

static void map_table(int flags)
{
	table = mmap(NULL, TABLE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
	load_table(TABLE);
}

static void copier(long tick)
{
	count_reference(20 * PAGE);
}

static void scanner(long tick)
{
	scan_table(MIB);
}

static void sleeper(long tick)
{
}

/* Three workers write to what they have inherited from the heap. No RSS changes. */
static void copying_workers(long tick)
{
	if (tick)
		return;
	table = malloc(TABLE);
	load_table(TABLE);
	for (int i = 0; i < 3; i++)
		fork_worker(copier, ticks);
}

/* As a database's backends: every three seconds one more reads the same buffers in. */
static void sharing_workers(long tick)
{
	if (tick == 0)
		map_table(MAP_SHARED);
	if (tick % (3 * HZ) == 0)
		fork_worker(scanner, ticks - tick);
}

static void leak_beside_sharers(long tick)
{
	sharing_workers(tick);
	if (tick == 0)
		fork_worker(worker, ticks);
}

static void leak_beside_forks(long tick)
{
	if (tick == 0) {
		map_table(MAP_PRIVATE);
		fork_worker(worker, ticks);
	}
	if (tick % (3 * HZ) == 0)
		fork_worker(sleeper, ticks - tick);
}

/* As a store that saves itself: what it copies is free again when the fork ends. */
static void saves(long tick)
{
	if (tick == 0)
		map_table(MAP_PRIVATE);
	if (tick % (3 * HZ) == 0)
		fork_worker(sleeper, 2 * HZ);
	count_reference(MIB / 2);
}

static void leak_beside_saves(long tick)
{
	saves(tick);
	worker(tick);
}

static void serve_request(char *cache, long tick)
{
	for (long page = 0; page < 128; page++)
		cache[(tick * 128 + page) * PAGE % (8 * MIB)]++;
}

/* For a cgroup that the cache nearly fills. It runs a helper now and then. */
static void leak_beside_busy_cache(long tick)
{
	static char *cache;

	if (!cache)
		cache = memset(malloc(8 * MIB), 1, 8 * MIB);
	if (tick % (3 * HZ) == 0)
		fork_worker(sleeper, 1);
	serve_request(cache, tick);
	keep_request(MIB / HZ);
}

static void *serve_client(void *seconds)
{
	char buffer[96 * KIB];

	last = memset(buffer, 1, sizeof(buffer));
	last = NULL;
	sleep(*(int *)seconds);
	return NULL;
}

static void start_thread(int *seconds)
{
	pthread_t thread;

	pthread_create(&thread, NULL, serve_client, seconds);
	pthread_detach(thread);
}

static void threads(long tick)
{
	static int for_good = 1000;

	if (tick % 4 == 0)
		start_thread(&for_good);
}

/* It grows to 30 threads, and then each new one takes another's place. */
static void thread_pool(long tick)
{
	static int seconds = 3;

	if (tick % 2 == 0)
		start_thread(&seconds);
}

#define MODE(name)                                                                                 \
	{                                                                                          \
#name, name                                                                        \
	}
static const struct {
	const char *name;
	void (*tick)(long);
} modes[] = {
	MODE(idle),
	MODE(fast),
	MODE(slow),
	MODE(slow_in_large),
	MODE(freed_buffer),
	MODE(cache),
	MODE(after_cache),
	MODE(random_cache),
	MODE(short_teeth),
	MODE(long_teeth),
	MODE(under_teeth),
	MODE(late),
	MODE(bursts),
	MODE(two_leaks),
	MODE(step),
	MODE(random_bursts),
	MODE(one_worker),
	MODE(recycled),
	MODE(threads),
	MODE(thread_pool),
	MODE(copying_workers),
	MODE(sharing_workers),
	MODE(leak_beside_sharers),
	MODE(leak_beside_forks),
	MODE(saves),
	MODE(leak_beside_saves),
	MODE(leak_beside_busy_cache),
};

int main(int argc, char **argv)
{
	signal(SIGCHLD, SIG_IGN);
	for (size_t i = 0; argc == 3 && i < COUNT(modes); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			ticks = strtol(argv[2], NULL, 10) * HZ;
			run(modes[i].tick, ticks);
			return 0;
		}
	}
	fputs("usage: shapes MODE SECONDS\n", stderr);
	return 2;
}
