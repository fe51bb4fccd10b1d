/* An allocator that aborts when it is given another's block. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static _Alignas(16) char arena[256 << 20];
static size_t used;

static void *take(size_t size)
{
	size_t *header = (size_t *)(arena + used);

	used += (size + 31) / 16 * 16;
	*header = size;
	return header + 2;
}

static size_t size_of(void *block)
{
	if (block && (uintptr_t)block - (uintptr_t)arena >= used)
		abort();
	return block ? ((size_t *)block)[-2] : 0;
}

void *malloc(size_t size)
{
	return take(size);
}

/* Through the PLT, as a simple allocator's does. */
void *calloc(size_t nmemb, size_t size)
{
	return malloc(nmemb * size);
}

void *realloc(void *ptr, size_t size)
{
	size_t old_size = size_of(ptr);

	return memcpy(malloc(size), ptr ? ptr : arena, old_size < size ? old_size : size);
}

void free(void *ptr)
{
	size_of(ptr);
}
