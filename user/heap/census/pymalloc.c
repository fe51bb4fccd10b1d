/* CPython's allocator for small objects. Each pool has a header that tells it from anything else.
 */
#include "heap/census/walk.h"

#define QUANTUM 16
#define CLASSES 32
/* From 3.10 on, and before. */
#define LARGE_POOL (UINT64_C(16) << 10)
#define SMALL_POOL (UINT64_C(4) << 10)
#define MOST_ATTEMPTS 4

struct pool {
	uint32_t live_count, padding;
	uint64_t first_free, next, previous;
	uint32_t arena, class;
	uint32_t virgin, last_block; /* offsets */
};

static uint64_t block_size(const struct pool *pool)
{
	return (pool->class + UINT64_C(1)) * QUANTUM;
}

/* 0 if that is no pool's header. */
static uint64_t pool_size(uint64_t address, const struct pool *pool)
{
	uint64_t each = block_size(pool), size = pool->last_block + each;

	if (pool->class >= CLASSES || (size != LARGE_POOL && size != SMALL_POOL) ||
	    address % size || pool->virgin > size || pool->virgin < sizeof(*pool) + each ||
	    (pool->virgin - sizeof(*pool)) % each ||
	    (pool->first_free && pool->first_free - address >= size))
		return 0;
	return size;
}

/* False if the list and the count disagree, as they may while Python works on the pool. */
static bool mark_free(uint64_t address, const uint64_t *words, bool *is_free)
{
	const struct pool *pool = (const void *)words;
	uint64_t each = block_size(pool), carved = (pool->virgin - sizeof(*pool)) / each, free = 0;

	for (uint64_t block = pool->first_free; block; free++) {
		uint64_t offset = block - address - sizeof(*pool), index = offset / each;

		if (offset % each || index >= carved || is_free[index])
			return false;
		is_free[index] = true;
		block = words[(block - address) / sizeof(*words)];
	}
	return pool->live_count == carved - free;
}

static bool count_pool(struct walk *walk, uint64_t address, uint64_t size)
{
	const uint64_t *words = memory_view(walk->memory, address, size, MEMORY_WINDOW);
	const struct pool *pool = (const void *)words;
	bool is_free[LARGE_POOL / QUANTUM] = {0};
	int64_t live = 0;

	if (!words || pool_size(address, pool) != size || !mark_free(address, words, is_free))
		return false;

	struct block_shape shape = {block_size(pool), 0, QUANTUM};

	for (uint64_t at = sizeof(*pool), i = 0; at < pool->virgin; at += shape.size, i++)
		if (!is_free[i])
			live += walk_block(walk, address + at, &shape, &words[at / sizeof(*words)],
					   1);
	walk_add(walk, HEAP_FREE, memory_resident(walk->memory, address, address + size) - live);
	return true;
}

static uint64_t walk_pool(void *context, uint64_t address)
{
	struct walk *walk = context;
	struct pool pool;
	uint64_t size;

	if (!memory_read(walk->memory, address, &pool, sizeof(pool)))
		return 0;
	size = pool_size(address, &pool);
	for (unsigned attempt = 0; size && attempt < MOST_ATTEMPTS; attempt++) {
		if (count_pool(walk, address, size))
			return size;
		memory_drop_view(walk->memory);
	}
	walk_range(walk, HEAP_UNREAD, address, address + size);
	return size;
}

bool pymalloc_walk(struct walk *walk)
{
	const struct image *python = types_python(walk->types);

	if (!python)
		return true;
	walk_pages(walk, walk_pool, walk);
	walk_note_code(walk, python);
	return true;
}
