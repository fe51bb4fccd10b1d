/* Heap blocks that are large enough to be sampled exactly, with --heap=4K. */
#include "support/workload.h"

#include <stdlib.h>

enum { BLOCK = 16 << 10, ROUNDS = 400, THREADS = 4 };

/* Each keeps a number of blocks of its own, amid many that it frees. */
#define HOLDER(name, kept)                                                                         \
	SITE void name(void)                                                                       \
	{                                                                                          \
		for (int i = 0; i < ROUNDS; i++) {                                                 \
			char *block = malloc(BLOCK);                                               \
                                                                                                   \
			write_pages(block, BLOCK);                                                 \
			block[BLOCK - 1] = 1;                                                      \
			if (i % (ROUNDS / (kept)))                                                 \
				free(block);                                                       \
		}                                                                                  \
	}

HOLDER(holds_10, 10)
HOLDER(holds_20, 20)
HOLDER(holds_40, 40)
HOLDER(holds_80, 80)

static void run_holder(size_t index)
{
	static void (*const holders[THREADS])(void) = {holds_10, holds_20, holds_40, holds_80};

	holders[index]();
}

SCENARIO(threads)
{
	run_threads(THREADS, run_holder);
	hold("parent");
	IN_CHILD(holds_10(); hold("child"));
}

SCENARIO(before_and_after)
{
	holds_20();
	hold("idle");
	holds_40();
	hold("later");
}

SCENARIO(half_in_swap)
{
	enum { BLOCKS = 2048 };
	char *first = NULL;

	for (int i = 0; i < BLOCKS; i++) {
		char *block = malloc(BLOCK);

		write_pages(block, BLOCK);
		first = first ?: block;
	}
	MUST(!madvise(first + -(uintptr_t)first % PAGE, BLOCKS / 2 * BLOCK, MADV_PAGEOUT));
	hold("swapped");
	hold("again");
}

SCENARIO(asking)
{
	holds_80();
	hold("ready");
	for (;;) {
		holds_10();
		usleep(100000);
	}
}
