/* Frees most of its heap, but keeps a few blocks in between, so that the heap cannot shrink. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "rssblame.h"

enum { BLOCKS = 256, BLOCK_BYTES = 64 << 10, KEEP_ONE_IN = 64 };

static char *blocks[BLOCKS];

static void load_blocks(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		blocks[i] = malloc(BLOCK_BYTES);
		if (!blocks[i])
			abort();
		memset(blocks[i], 1, BLOCK_BYTES);
	}
}

static void free_most_blocks(void)
{
	for (int i = 0; i < BLOCKS; i++)
		if ((i + 1) % KEEP_ONE_IN)
			free(blocks[i]);
}

static void compact_heap(void)
{
	malloc_trim(0);
}

int main(void)
{
	load_blocks();
	rssblame_mark("loaded");
	free_most_blocks();
	rssblame_mark("freed");
	compact_heap();
	rssblame_mark("trimmed");
	return 0;
}
