/* Prints what a program can notice of its allocator. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void look_around(void);

static void *first;

static void allocate_first(void)
{
	first = malloc(1 << 20);
}

__attribute__((used, section(".preinit_array"))) static void (*preinit)(void) = allocate_first;

/* Of its own mappings and its allocator's. */
static void print_protections(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[1024];

	while (maps && fgets(line, sizeof(line), maps))
		if (strstr(line, "malloc") || strstr(line, "nosy"))
			printf("%.5s%s", strchr(line, ' '), strrchr(line, '/'));
	if (maps)
		fclose(maps);
}

int main(void)
{
	printf("errno %d, dlerror %d\n", errno, !!dlerror());
	look_around();
	print_protections();
	for (size_t size = 1; size < 1 << 24; size *= 3) {
		errno = EDOM;

		void *block = malloc(size);

		printf("errno %d, usable %zu\n", errno, malloc_usable_size(block));
		free(block);
	}
	free(first);
}
