/* Grows for `top` to watch, until the file "stop" appears. Then it exits with status 7. */
#include "support/workload.h"

#include <stdio.h>
#include <stdlib.h>

enum { PAUSE_MICROSECONDS = 50000, MAX_ROUNDS = 1500, STATUS = 7 };

/* A macro, so that the loop's own line is in the named function. */
#define GROWER(name, length)                                                                       \
	SITE void name(void)                                                                       \
	{                                                                                          \
		volatile char *start = area(length);                                               \
                                                                                                   \
		for (size_t offset = 0; offset < (length); offset += PAGE)                         \
			start[offset] = 1;                                                         \
	}

GROWER(load_once, 128 * MIB)
GROWER(leak_fast, 16 * PAGE)
GROWER(leak_slowly, PAGE)

SCENARIO(steadily)
{
	load_once();
	printf("loaded \033[2J%s\n", getchar() == EOF ? "with no input" : "with input");
	MUST(fflush(stdout) == 0);
	for (int round = 0; round < MAX_ROUNDS && access("stop", F_OK) != 0; round++) {
		leak_fast();
		leak_slowly();
		usleep(PAUSE_MICROSECONDS);
	}
	exit(STATUS);
}

SITE void write_again(volatile char *start, size_t length)
{
	for (size_t offset = 0; offset < length; offset += PAGE)
		start[offset]++;
}

/* It has 64 MiB. Once the file "fork" appears, a child shares them and copies half. */
SCENARIO(by_copying)
{
	char *start = area(64 * MIB);

	write_again(start, 64 * MIB);
	for (int round = 0; round < MAX_ROUNDS && access("fork", F_OK) != 0; round++)
		usleep(PAUSE_MICROSECONDS);
	if (fork() == 0)
		write_again(start, 32 * MIB);
	for (int round = 0; round < MAX_ROUNDS && access("stop", F_OK) != 0; round++)
		usleep(PAUSE_MICROSECONDS);
	exit(STATUS);
}
