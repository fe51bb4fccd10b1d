/*
 * The loader relocates a preloaded library after the program's other libraries, whose IFUNC
 * resolvers may allocate. Until then the sampler can reach nothing outside itself, so it serves
 * them from a buffer. Those blocks are never reused.
 */
#include <errno.h>

#include "heap/sampler/entries.h"
#include "heap/sampler/table.h"

/* A block is a whole number of these. The one before it has its size. */
union unit {
	size_t size;
	char bytes[_Alignof(max_align_t)];
} __attribute__((aligned(_Alignof(max_align_t))));

static union unit buffer[(64 << 10) / sizeof(union unit)];
static size_t units_used;

bool is_relocated(void)
{
	static const volatile void *const volatile self = &self;

	return self == &self;
}

bool is_early_block(uintptr_t address)
{
	return address - (uintptr_t)buffer < sizeof(buffer);
}

static uintptr_t allocate(size_t size)
{
	size_t units = size / sizeof(union unit) + 2;
	union unit *header = &buffer[units_used];

	if (is_relocated())
		return targets[ENTRY_malloc].function(size, 0, 0, 0, 0, 0);
	if (units > sizeof(buffer) / sizeof(*buffer) - units_used)
		return 0;
	units_used += units;
	header->size = size;
	table_watch((uintptr_t)(header + 1));
	return (uintptr_t)(header + 1);
}

static uintptr_t resize(uintptr_t old, size_t size)
{
	size_t old_size = old ? ((union unit *)old)[-1].size : 0;
	/* Volatile, or the compiler would call memcpy(). */
	volatile char *block = size || !old ? (char *)allocate(size) : NULL;

	for (size_t i = 0; block && i < size && i < old_size; i++)
		block[i] = ((char *)old)[i];
	return (uintptr_t)block;
}

uintptr_t early_call(enum entry entry, const struct call *call)
{
	if (call->effect & STORES)
		return ENOMEM;
	if ((call->effect & FILLS) || entry == ENTRY_malloc || entry == ENTRY___libc_malloc)
		return resize(call->old, call->size);
	return 0;
}
