#pragma once

#include <err.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#define TOUCHED (4 << 20)
#define FRAME __attribute__((noinline)) static

/* Waits until the test has made the file "go". */
static inline void await_go(void)
{
	while (access("go", F_OK) != 0)
		usleep(10000);
}

static inline char *fresh_memory(void)
{
	void *start =
		mmap(NULL, TOUCHED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		err(1, "mmap");
	madvise(start, TOUCHED, MADV_NOHUGEPAGE);
	return (char *)start;
}

static inline __attribute__((always_inline)) void touch(void)
{
	volatile char *start = fresh_memory();

	for (size_t i = 0; i < TOUCHED; i += 4096)
		start[i] = 1;
}
