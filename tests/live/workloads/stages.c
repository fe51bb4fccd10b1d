/* Programs for a mount that hangs. Once started, they need nothing more from their own file. */
#include "support/workload.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { PAUSE_MICROSECONDS = 20000, MAX_ROUNDS = 6000 };

WRITER(early_writer)
WRITER(late_writer)
WRITER(brief_writer)

/* Writes a page in each round: from another function once the file "late" is there. */
SCENARIO(steadily)
{
	char *pages = area(MAX_ROUNDS * PAGE);

	write_pages(area(16 * MIB), 16 * MIB); /* worth a census */
	MUST(puts("started") >= 0 && fflush(stdout) == 0);
	for (size_t round = 0; round < MAX_ROUNDS; round++) {
		(access("late", F_OK) ? early_writer : late_writer)(pages + round * PAGE, PAGE);
		usleep(PAUSE_MICROSECONDS);
	}
}

SCENARIO(briefly)
{
	brief_writer(area(MIB), MIB);
}

static void *keep_wanting_the_lock(void *unused)
{
	while (munmap(area(PAGE), PAGE) == 0)
		usleep(PAUSE_MICROSECONDS);
	return unused;
}

/*
 * FUSE writes a page back when its region goes. Newer kernels wait for that with the mmap lock
 * held, and older ones at the next write.
 */
SCENARIO(locked)
{
	int fd = open("mount/data", O_RDWR);
	char *page = map_file(fd, PAGE, READ_WRITE, MAP_SHARED);
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, keep_wanting_the_lock, NULL) == 0);
	brief_writer(page, PAGE);
	MUST(mmap(page, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == page);
	brief_writer(page, PAGE);
}

/* As `steadily`, from generated code, whose name in the perf map changes from "early" to "late". */
SCENARIO(generated)
{
	static const unsigned char store_and_return[] = {0xc6, 0x07, 0x01, 0xc3};
	char *pages = area(MAX_ROUNDS * PAGE), *code = area(PAGE), *path;
	const char *name = "";
	int map;

	memcpy(code, store_and_return, sizeof(store_and_return));
	MUST(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
	MUST(asprintf(&path, "source/perf-%d.map", getpid()) > 0);
	MUST((map = open(path, O_WRONLY | O_CREAT, 0644)) >= 0);
	for (size_t round = 0; round < MAX_ROUNDS; round++) {
		const char *now = access("late", F_OK) ? "early" : "late";

		if (strcmp(name, now) != 0)
			dprintf(map, "%lx 4 %s_code\n", (unsigned long)code, name = now);
		((void (*)(char *))code)(pages + round * PAGE);
		usleep(PAUSE_MICROSECONDS);
	}
}
