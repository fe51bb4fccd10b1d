#include "heap/census/glibc_heap.h"

#define FREE_LINKS 48 /* the start of a free chunk, which malloc_trim() keeps */
/* So many plausible chunks in a row are no accident. */
#define CHUNKS_TO_RESUME 6
#define LONGEST_CACHE 256
#define MOST_FALSE_KEYS 4096
/* Past this, to read the next header by itself costs less than all that lies before it. */
#define LARGE_CHUNK (16 << 10)

/* A walk through one heap. */
struct cursor {
	struct chunk_walk *chunks;
	struct walk *walk;
	struct chunk_range range;
	uint64_t limit;	    /* where the chunks end: at the top one, or at a bare header */
	uint64_t free_from; /* the start of the free chunks just behind, or 0 */
};

static bool is_equal(void *wanted, uint64_t address G_GNUC_UNUSED, const uint64_t *words)
{
	return words[0] == *(const uint64_t *)wanted;
}

/* From 2.34 on the key is random. All chunks of a list have it, and so has a variable of malloc's.
 */
static bool is_cache_key(const struct chunk_walk *chunks, uint64_t block, uint64_t key)
{
	struct memory *memory = chunks->walk->memory;
	uint64_t words[2];

	for (unsigned count = 0; count < LONGEST_CACHE && block; count++) {
		if (!memory_read(memory, block, words, sizeof(words)) || words[1] != key)
			return false;
		block = chunk_unmask(block - CHUNK_HEADER, words[0]);
	}
	return !block &&
	       memory_search(memory, chunks->image->zeros, chunks->image->data_end, is_equal, &key);
}

static bool is_cached(struct chunk_walk *chunks, uint64_t address, const struct chunk *chunk)
{
	uint64_t key = chunk->words[1], next = chunk_unmask(address, chunk->words[0]);

	if (chunks->cache_key || !(key >> 48))
		return key && key == chunks->cache_key;
	if (next % CHUNK_ALIGNMENT || chunks->false_keys == MOST_FALSE_KEYS ||
	    (next && !layout_is_anonymous(chunks->walk->layout, next)))
		return false;
	if (is_cache_key(chunks, address + CHUNK_HEADER, key))
		chunks->cache_key = key;
	else
		chunks->false_keys++;
	return chunks->cache_key;
}

/* malloc_trim() joins the free chunks, and gives up the whole pages within them. */
static void end_free_run(struct cursor *cursor, uint64_t end)
{
	uint64_t start = cursor->free_from + FREE_LINKS;

	if (cursor->free_from)
		walk_range(cursor->walk, HEAP_RETURNABLE, start + -start % PAGE_BYTES,
			   end - end % PAGE_BYTES);
	cursor->free_from = 0;
}

static void count_chunk(struct cursor *cursor, uint64_t address, const struct chunk *chunk,
			bool is_free)
{
	uint64_t size = chunk_size(chunk->size), start = address + SIZE_FIELD;
	struct block_shape shape = chunk_shape(size);

	if (is_free || fastbins_note(&cursor->chunks->fastbins, address, chunk))
		cursor->free_from = cursor->free_from ?: address;
	else
		end_free_run(cursor, address);
	if (is_free || size < LEAST_CHUNK) {
		walk_range(cursor->walk, HEAP_FREE, start, start + size);
	} else if (is_cached(cursor->chunks, address, chunk)) {
		walk_range(cursor->walk, HEAP_FREE, start, start + size);
		walk_range(cursor->walk, HEAP_CACHED, start, start + size);
	} else {
		walk_block(cursor->walk, address + CHUNK_HEADER, &shape, chunk->words, 1);
	}
}

/* The top chunk moves while the program runs, and the main heap's end with it. */
static void find_limit(struct cursor *cursor)
{
	struct memory *memory = cursor->walk->memory;
	struct chunk_range *range = &cursor->range;
	uint64_t top = memory_word(memory, range->top_field);
	uint64_t end = top + chunk_size(memory_word(memory, top + SIZE_FIELD));
	uint64_t reach = range->is_main ? 2 * cursor->walk->layout->writable : HEAP_SPAN;

	cursor->limit = range->end - CHUNK_HEADER;
	if (top - range->start >= reach)
		return;
	cursor->limit = top;
	if (end > top && end - range->start <= reach && end % PAGE_BYTES == 0)
		range->end = end;
}

static bool has_plausible_size(const struct cursor *cursor, uint64_t address, uint64_t field)
{
	uint64_t size = chunk_size(field);
	uint64_t foreign = CHUNK_IS_MAPPED | (cursor->range.is_main ? CHUNK_IN_THREAD_ARENA : 0);

	return size && size % CHUNK_ALIGNMENT == 0 && !(field & foreign) &&
	       size <= cursor->limit - address;
}

/* `next` tells whether `chunk` is free, and if so repeats its size. */
static bool do_agree(const struct cursor *cursor, uint64_t address, const struct chunk *chunk,
		     const struct chunk *next)
{
	uint64_t size = chunk_size(chunk->size);

	if (!(next->size & CHUNK_FOLLOWS_LIVE) && next->previous_size != size)
		return false;
	return address + size == cursor->limit ||
	       has_plausible_size(cursor, address + size, next->size);
}

static bool starts_plausible_run(const struct cursor *cursor, uint64_t address, struct chunk chunk)
{
	struct chunk next;

	for (unsigned count = 0; count < CHUNKS_TO_RESUME && address < cursor->limit; count++) {
		uint64_t size = chunk_size(chunk.size);

		if (size < LEAST_CHUNK || !has_plausible_size(cursor, address, chunk.size) ||
		    !memory_read(cursor->walk->memory, address + size, &next, CHUNK_HEADER) ||
		    !do_agree(cursor, address, &chunk, &next))
			return false;
		address += size;
		chunk = next;
	}
	return true;
}

/* The next address after `lost` at which a chunk starts. */
static uint64_t resume(const struct cursor *cursor, uint64_t lost)
{
	struct memory *memory = cursor->walk->memory;
	uint64_t at = lost + CHUNK_ALIGNMENT;
	struct chunk chunk;

	while ((at = memory_next_resident(memory, at, cursor->limit)) < cursor->limit &&
	       !(chunk_view(memory, at, MEMORY_WINDOW, &chunk) &&
		 starts_plausible_run(cursor, at, chunk)))
		at += CHUNK_ALIGNMENT;
	return at;
}

/* Counts chunks for as long as they make sense, and returns where that ends. */
static uint64_t count_run(struct cursor *cursor, uint64_t at)
{
	struct memory *memory = cursor->walk->memory;
	struct chunk chunk, next;

	if (!chunk_view(memory, at, MEMORY_WINDOW, &chunk))
		return at;
	while (at < cursor->limit && has_plausible_size(cursor, at, chunk.size)) {
		uint64_t size = chunk_size(chunk.size);
		size_t ahead = size < LARGE_CHUNK ? MIN(MEMORY_WINDOW, cursor->range.end - at) : 0;

		if (!chunk_view(memory, at + size, ahead, &next) ||
		    !do_agree(cursor, at, &chunk, &next))
			break;
		count_chunk(cursor, at, &chunk, !(next.size & CHUNK_FOLLOWS_LIVE));
		at += size;
		chunk = next;
	}
	return at;
}

/* Two bare headers end the chunks where the program has moved the break by itself. */
static bool is_fencepost(const struct cursor *cursor, uint64_t address)
{
	return chunk_size(memory_word(cursor->walk->memory, address + SIZE_FIELD)) == CHUNK_HEADER;
}

void chunks_count(struct chunk_walk *chunks, const struct chunk_range *range)
{
	struct cursor cursor = {chunks, chunks->walk, *range, .free_from = 0};
	uint64_t at = range->start;

	if (range->start >= range->end)
		return;
	walk_range(cursor.walk, HEAP_FREE, at, at + SIZE_FIELD);
	/* The first failure at an address may be a change between two reads. */
	for (find_limit(&cursor); at < cursor.limit; find_limit(&cursor)) {
		uint64_t from = at;

		memory_drop_view(cursor.walk->memory);
		at = count_run(&cursor, from);
		if (at >= cursor.limit)
			break;
		if (at > from)
			continue;
		end_free_run(&cursor, from);
		at = resume(&cursor, from);
		if (!is_fencepost(&cursor, from))
			walk_range(cursor.walk, HEAP_UNREAD, from + SIZE_FIELD, at + SIZE_FIELD);
	}
	walk_range(cursor.walk, HEAP_FREE, at + SIZE_FIELD, cursor.range.end);
	cursor.free_from = cursor.free_from ?: at;
	end_free_run(&cursor, cursor.range.end);
}
