/* What the synthetic workloads do with memory. */
#pragma once

#include <err.h>
#include <stddef.h>
#include <sys/mman.h>

#define PAGE 4096UL
#define LARGE_PRIME 2654435761UL
#define FRAME __attribute__((noinline)) static

struct area {
	char *start;
	size_t pages;
};

static struct area map_pages(size_t pages)
{
	char *start = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		err(1, "mmap");
	return (struct area){start, pages};
}

static struct area map_small_pages(size_t pages)
{
	struct area area = map_pages(pages);

	madvise(area.start, pages * PAGE, MADV_NOHUGEPAGE);
	return area;
}

FRAME void touch(struct area area)
{
	for (size_t i = 0; i < area.pages; i++)
		((volatile char *)area.start)[i * PAGE] = 1;
}

static void unmap(struct area area)
{
	munmap(area.start, area.pages * PAGE);
}
