/* The benchmark's synthetic workloads: `loads NAME COUNT`. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pages.h"

#define BUFFER_SIZE (1 << 20)
#define LOOP_DEPTH 24
#define SCATTER_DEPTH 6 /* with four ways at each level, 4,096 stacks */

/* Stands still until the benchmark has opened and closed that FIFO. */
static void pass_gate(const char *name)
{
	int fd = open(name, O_RDONLY);
	char byte;

	if (fd < 0 || read(fd, &byte, 1) < 0)
		err(1, "%s", name);
	close(fd);
}

FRAME void descend(struct area area, int depth)
{
	if (depth > 1)
		descend(area, depth - 1);
	else
		touch(area);
}

static void loop(size_t pages)
{
	descend(map_small_pages(pages), LOOP_DEPTH);
}

static void *loop_thread(void *pages)
{
	loop((size_t)pages);
	return NULL;
}

static void threads(size_t pages)
{
	pthread_t other;

	if (pthread_create(&other, NULL, loop_thread, (void *)(pages / 2)) != 0)
		errx(1, "cannot start a thread");
	loop(pages / 2);
	pthread_join(other, NULL);
}

static void follow(size_t path, int depth, char *page);

#define WAY(name, frame_size)                                                                      \
	FRAME void name(size_t path, int depth, char *page)                                        \
	{                                                                                          \
		volatile char locals[frame_size];                                                  \
                                                                                                   \
		locals[0] = (char)depth;                                                           \
		follow(path, locals[0], page);                                                     \
	}
WAY(north, 16)
WAY(east, 48)
WAY(south, 112)
WAY(west, 240)

static void follow(size_t path, int depth, char *page)
{
	static void (*const ways[])(size_t, int, char *) = {north, east, south, west};

	if (depth)
		ways[path % 4](path / 4, depth - 1, page);
	else
		touch((struct area){page, 1});
}

static void scattered(size_t pages)
{
	struct area area = map_small_pages(pages);

	for (size_t i = 0; i < pages; i++)
		follow(i, SCATTER_DEPTH, area.start + i * LARGE_PRIME % pages * PAGE);
}

static void storm(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct area area = map_pages(1 + i % 4);

		touch((struct area){area.start, 1});
		unmap(area);
	}
}

/* Neighbours differ in protection, so the kernel cannot join them. */
static void regions(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct area area = map_pages(1);

		touch(area);
		if (i % 2 && mprotect(area.start, PAGE, PROT_READ) != 0)
			err(1, "mprotect");
	}
}

/* Each is large enough to be sampled for certain. */
static void buffers(size_t count)
{
	while (count--) {
		void *volatile buffer = malloc(BUFFER_SIZE);

		free(buffer);
	}
}

/* Keeps blocks of 16 to 1,024 bytes, each among others that go again. */
static void blocks(size_t count)
{
	static void *volatile kept;

	for (size_t i = 0; i < count; i++) {
		void *volatile passing = malloc(100 + i % 1000);
		void **block = malloc(16 * (1 + i % 64));

		if (!block)
			err(1, "malloc");
		*block = kept;
		kept = block;
		free(passing);
	}
}

static void syscalls(size_t count)
{
	while (count--)
		syscall(SYS_getppid);
}

/* Every tenth runs a program. */
static void spawn(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		pid_t child = fork();

		if (child == 0) {
			loop(4);
			if (i % 10 == 0)
				execl("/bin/true", "true", NULL);
			_exit(0);
		}
		if (child < 0 || waitpid(child, NULL, 0) < 0)
			err(1, "fork");
	}
}

/* The first tenth warms the recorder up. */
static void processes(size_t count)
{
	spawn(count / 10);
	pass_gate("middle");
	spawn(count - count / 10);
}

/* They end with the benchmark's PID namespace. */
static void sleepers(size_t count)
{
	while (count--)
		if (fork() == 0)
			err(execl("/bin/sleep", "sleep", "infinity", NULL), "sleep");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(size_t count);
	} loads[] = {
		{"loop", loop},		  {"threads", threads},	  {"scattered", scattered},
		{"storm", storm},	  {"regions", regions},	  {"syscalls", syscalls},
		{"processes", processes}, {"sleepers", sleepers}, {"buffers", buffers},
		{"blocks", blocks},
	};

	for (size_t i = 0; argc == 3 && i < sizeof(loads) / sizeof(loads[0]); i++) {
		if (strcmp(argv[1], loads[i].name) == 0) {
			pass_gate("start");
			loads[i].run(strtoul(argv[2], NULL, 10));
			pass_gate("end");
			return 0;
		}
	}
	errx(2, "usage: loads NAME COUNT");
}
