/* A cache that takes a burst, evicts three entries in four, and then serves on at that size. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ENTRIES = 128 << 10, ENTRY_BYTES = 1000, KEEP_ONE_IN = 4, UPDATES = 100000 };

static char *entries[ENTRIES];

static void store(size_t key)
{
	free(entries[key]);
	entries[key] = memset(malloc(ENTRY_BYTES), 'v', ENTRY_BYTES);
}

int main(void)
{
	for (size_t key = 0; key < ENTRIES; key++)
		store(key);
	for (size_t key = 0; key < ENTRIES; key++)
		if ((key + 1) % KEEP_ONE_IN)
			free(entries[key]);
	for (int update = 0; update < UPDATES; update++) {
		store(random() % ENTRIES / KEEP_ONE_IN * KEEP_ONE_IN + KEEP_ONE_IN - 1);
		if (update % 100 == 0)
			usleep(1000);
	}
	return 0;
}
