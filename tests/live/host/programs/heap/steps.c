/* Takes one step for each letter on its input, and answers with that letter. Its blocks are exact.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rssblame.h"

#define BLOCK_BYTES (32 << 10) /* at a mean of 8K or less */
#define BLOCKS 4000

static void *held[BLOCKS], *kept[BLOCKS];
static size_t kept_count;

static void hold(void)
{
	for (size_t i = 0; i < BLOCKS; i++)
		held[i] = malloc(BLOCK_BYTES);
}

static void let_go(void)
{
	for (size_t i = 0; i < BLOCKS; i++)
		free(held[i]);
}

static void keep(void)
{
	for (size_t i = 0; i < 100; i++)
		kept[kept_count++] = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
}

int main(void)
{
	for (char step; read(STDIN_FILENO, &step, 1) == 1;) {
		if (step == 'h')
			hold();
		else if (step == 'l')
			let_go();
		else if (step == 'k')
			keep();
		else
			rssblame_mark("done");
		if (write(STDOUT_FILENO, &step, 1) != 1)
			return 1;
	}
	return 0;
}
