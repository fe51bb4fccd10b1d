/* Heaps whose verdict is known. The argument names one, and each runs for about a second. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB (1 << 20)
#define ROUNDS 100
#define CHURNED 512

/* Each block points to the one before, so that nothing grows outside the heap. */
static void **newest;

/* Takes the pages first, and leaves them to whoever comes next. */
static void churn(void)
{
	void *blocks[CHURNED];

	for (size_t i = 0; i < CHURNED; i++)
		blocks[i] = memset(malloc(2000), 1, 2000);
	for (size_t i = 0; i < CHURNED; i++)
		free(blocks[i]);
}

static void link_block(void **block, size_t size)
{
	*(void **)memset(block, 1, size) = newest;
	newest = block;
}

static void keep(size_t size, size_t bytes)
{
	for (size_t done = 0; done < bytes; done += size)
		link_block(malloc(size), size);
}

static void load(size_t bytes)
{
	for (size_t done = 0; done < bytes; done += 400)
		link_block(malloc(400), 400);
}

static void release(size_t spared_one_in)
{
	for (size_t i = 0; newest; i++) {
		void **block = newest;

		newest = *block;
		if (i % spared_one_in)
			free(block);
	}
}

static void tiny(int round)
{
	keep(8, round ? 64 << 10 : 0);
}

static void beside_index(int round)
{
	load(round ? 0 : 64 * MIB);
	keep(200, MIB / 4);
}

static void into_freed(int round)
{
	if (!round) {
		load(64 * MIB);
		release(1000);
	}
	keep(200, MIB / 4);
}

static void freed_at_exit(int round)
{
	keep(200, MIB / 2);
	if (round == ROUNDS - 1)
		release(5000);
}

static void cache(int round)
{
	keep(200, round < ROUNDS / 10 ? 2 * MIB : 0);
}

static void holes(int round)
{
	if (!round) {
		load(64 * MIB);
		release(8);
	}
}

static void mapped(int round)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS;

	memset(mmap(NULL, MIB, PROT_READ | PROT_WRITE, flags, -1, 0), round, MIB);
}

static const struct {
	const char *name;
	void (*round)(int round);
} heaps[] = {
	{"tiny", tiny},
	{"beside_index", beside_index},
	{"into_freed", into_freed},
	{"freed_at_exit", freed_at_exit},
	{"cache", cache},
	{"holes", holes},
	{"mapped", mapped},
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < sizeof(heaps) / sizeof(*heaps); i++) {
		for (int round = 0; round < ROUNDS && !strcmp(argv[1], heaps[i].name); round++) {
			usleep(10000);
			churn();
			heaps[i].round(round);
		}
	}
	return 0;
}
