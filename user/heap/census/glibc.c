/* glibc's malloc: its arenas, their heaps, and the chunks that are mapped by themselves. */
#include <string.h>

#include "heap/census/glibc_heap.h"

#define FIRST_MINOR 27
#define LAST_MINOR 43
#define BANNER "release version 2."

/* In struct malloc_state. `top` is the first field that all versions have in the same order. */
#define ARENA_FLAGS 4
#define ARENA_FASTBINS 16
#define TOP_WITH_FASTBINS 96
#define TOP_WITHOUT_FASTBINS 8 /* from 2.43 on */
#define TOP_TO_LAST_BIN 2032
#define TOP_TO_NEXT 2064
#define TOP_TO_SYSTEM_MEM 2088
#define TOP_TO_END 2104
#define NONCONTIGUOUS 2
#define MAX_ARENAS 8192

#define LEAST_MISMATCH (256 << 10)
#define MISMATCH_SHARE 1000

struct heap_info {
	uint64_t arena, previous, size;
};

struct glibc {
	struct chunk_walk chunks;
	const struct image *image;
	uint64_t main_arena, top_offset;
	uint64_t main_start;
	uint64_t mapped_total; /* the address of mp_.mmapped_mem, or 0 */
};

static uint64_t word_at(const struct glibc *glibc, uint64_t address)
{
	return memory_word(glibc->chunks.walk->memory, address);
}

static uint64_t arena_field(const struct glibc *glibc, uint64_t arena, uint64_t from_top)
{
	return word_at(glibc, arena + glibc->top_offset + from_top);
}

/* A thread's arena lies in a heap whose first word points at it. */
static bool is_thread_arena(const struct glibc *glibc, uint64_t address)
{
	return address && word_at(glibc, address - address % HEAP_SPAN) == address;
}

static bool closes_ring(const struct glibc *glibc, uint64_t first)
{
	uint64_t arena = first;

	for (unsigned count = 0; count < MAX_ARENAS; count++) {
		arena = arena_field(glibc, arena, TOP_TO_NEXT);
		if (arena == first)
			return true;
		if (!is_thread_arena(glibc, arena))
			return false;
	}
	return false;
}

/* An empty bin points at itself twice, and the last one is always empty. */
static bool find_main_arena(void *context, uint64_t address, const uint64_t *words)
{
	static const uint64_t top_offsets[] = {TOP_WITH_FASTBINS, TOP_WITHOUT_FASTBINS};
	struct glibc *glibc = context;

	if (words[0] != address - CHUNK_HEADER || words[1] != words[0])
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(top_offsets); i++) {
		glibc->top_offset = top_offsets[i];
		glibc->main_arena = address - TOP_TO_LAST_BIN - glibc->top_offset;
		if (closes_ring(glibc, glibc->main_arena))
			return true;
	}
	return false;
}

/* A static program that calls dlopen() has a second malloc, as has each dlmopen(). */
static bool find_allocator(struct glibc *glibc)
{
	const GPtrArray *images = glibc->chunks.walk->layout->images;
	struct glibc candidate = *glibc;
	uint64_t most = 0;

	for (guint i = 0; i < images->len; i++) {
		candidate.image = images->pdata[i];
		if (memory_search(glibc->chunks.walk->memory, candidate.image->data,
				  candidate.image->zeros, find_main_arena, &candidate) &&
		    arena_field(&candidate, candidate.main_arena, TOP_TO_SYSTEM_MEM) >= most) {
			most = arena_field(&candidate, candidate.main_arena, TOP_TO_SYSTEM_MEM);
			*glibc = candidate;
		}
	}
	return glibc->image;
}

/* 0 if the file does not tell, as a static program does not. */
static unsigned read_minor(struct memory *memory, const struct image *image)
{
	const size_t most = 4 << 20;
	g_autofree char *bytes = NULL;
	const char *banner;

	if (!g_str_has_prefix(image->name, "libc.so") && !g_str_has_prefix(image->name, "libc-2."))
		return 0;
	bytes = g_malloc0(most + 1);
	banner = memmem(bytes, memory_read_file(memory, image, 0, bytes, most), BANNER,
			strlen(BANNER));
	return banner ? g_ascii_strtoull(banner + strlen(BANNER), NULL, 10) : 0;
}

static bool is_known_version(struct walk *walk, const struct image *image)
{
	unsigned minor = read_minor(walk->memory, image);

	return !minor || (minor >= FIRST_MINOR && minor <= LAST_MINOR) ||
	       walk_refuse(walk, "it has glibc 2.%u, and rssblame knows the heaps of 2.%d to 2.%d",
			   minor, FIRST_MINOR, LAST_MINOR);
}

/* The main heap ends with the top chunk, and `system_mem` is its size. */
static bool find_main_heap(struct glibc *glibc, struct chunk_range *range)
{
	struct walk *walk = glibc->chunks.walk;
	uint64_t size = arena_field(glibc, glibc->main_arena, TOP_TO_SYSTEM_MEM);
	uint64_t top = arena_field(glibc, glibc->main_arena, 0);
	uint64_t end = top + chunk_size(word_at(glibc, top + sizeof(uint64_t)));

	*range = (struct chunk_range){0};
	if (!size)
		return true;
	if (word_at(glibc, glibc->main_arena) >> ARENA_FLAGS * 8 & NONCONTIGUOUS)
		return walk_refuse(walk,
				   "its main heap is in pieces, since it could not use brk()");
	if (end == top && walk->layout->swapped)
		return walk_refuse(walk, "the end of its main heap is in swap");
	glibc->main_start = end - size;
	if (end % PAGE_BYTES || size > end || size > 2 * walk->layout->writable ||
	    !layout_is_anonymous(walk->layout, glibc->main_start))
		return walk_does_not_add_up(walk);
	*range = (struct chunk_range){chunk_align(glibc->main_start), end,
				      glibc->main_arena + glibc->top_offset, .is_main = true};
	return true;
}

/* In struct malloc_par, `sbrk_base` is two words after it. */
static bool find_mapped_total(void *context, uint64_t address, const uint64_t *words)
{
	struct glibc *glibc = context;
	uint64_t total = address - 2 * sizeof(uint64_t);

	/* A static program's start-up may leave the break unaligned. */
	if (words[0] != glibc->main_start || words[1] >= PAGE_BYTES ||
	    word_at(glibc, total) % PAGE_BYTES || word_at(glibc, total + 8) % PAGE_BYTES)
		return false;
	glibc->mapped_total = total;
	return true;
}

/* No list has them, so every page outside the arenas may start one. */
static uint64_t count_mapped_chunk(void *context, uint64_t address)
{
	struct glibc *glibc = context;
	struct walk *walk = glibc->chunks.walk;
	struct chunk chunk;
	uint64_t size;

	if (address % HEAP_SPAN == 0 && is_thread_arena(glibc, word_at(glibc, address)))
		return HEAP_SPAN;
	if (!memory_read(walk->memory, address, &chunk, sizeof(chunk)) || chunk.previous_size ||
	    chunk.size % CHUNK_ALIGNMENT != CHUNK_IS_MAPPED)
		return 0;
	/* From 2.43 on, the size leaves out the header. */
	size = chunk_size(chunk.size);
	size += size % PAGE_BYTES ? CHUNK_HEADER : 0;
	if (!size || size % PAGE_BYTES || size > walk->layout->writable ||
	    !layout_is_anonymous(walk->layout, address + size - 1))
		return 0;
	walk_block(
		walk, address + CHUNK_HEADER,
		&(struct block_shape){size - CHUNK_HEADER, CHUNK_HEADER, PAGE_BYTES + CHUNK_HEADER},
		chunk.words, 1);
	return size;
}

/* glibc's own total tells whether all were found, if it holds still. They are counted first. */
static bool walk_mapped_chunks(struct glibc *glibc)
{
	struct walk *walk = glibc->chunks.walk;
	int64_t before, found, allowed;

	if (!glibc->main_start || !memory_search(walk->memory, glibc->image->data,
						 glibc->image->zeros, find_mapped_total, glibc)) {
		walk_pages(walk, count_mapped_chunk, glibc);
		return true;
	}
	before = census_clamp((int64_t)word_at(glibc, glibc->mapped_total));
	if (before)
		walk_pages(walk, count_mapped_chunk, glibc);
	found = walk->result->bytes[ALLOCATOR_GLIBC][HEAP_ALLOCATED];
	allowed = MAX(LEAST_MISMATCH, walk->layout->anonymous / MISMATCH_SHARE);
	return ABS(found - before) <= allowed || (found < before && walk->layout->swapped) ||
	       (int64_t)word_at(glibc, glibc->mapped_total) != before ||
	       memory_is_layout_stale(walk->memory) || walk_does_not_add_up(walk);
}

/* The arena lies in its first heap. Each heap but the latest ends in a bare header. */
static bool walk_heaps(struct glibc *glibc, uint64_t arena)
{
	struct walk *walk = glibc->chunks.walk;
	uint64_t top = arena_field(glibc, arena, 0), heap = top - top % HEAP_SPAN;
	uint64_t top_field = arena + glibc->top_offset;
	struct heap_info info;

	for (uint64_t left = 2 * walk->layout->writable; heap; heap = info.previous) {
		struct chunk_range range = {heap + arena % HEAP_SPAN, .top_field = top_field};

		if (!memory_read(walk->memory, heap, &info, sizeof(info)))
			return walk->layout->swapped;
		if (heap % HEAP_SPAN || info.arena != arena || info.size > MIN(HEAP_SPAN, left) ||
		    info.size < PAGE_BYTES || !info.previous != (arena - heap < HEAP_SPAN) ||
		    walk_is_excessive(walk))
			return false;
		left -= info.size;
		range.start = chunk_align(info.previous ? range.start : top_field + TOP_TO_END);
		range.end = heap + info.size;
		walk_range(walk, HEAP_FREE, heap, range.start);
		chunks_count(&glibc->chunks, &range);
	}
	return true;
}

static bool walk_arena(struct glibc *glibc, uint64_t arena, const struct chunk_range *main_heap)
{
	struct chunk_walk *chunks = &glibc->chunks;
	bool is_whole = true;

	fastbins_begin(&chunks->fastbins, chunks->walk,
		       glibc->top_offset == TOP_WITH_FASTBINS ? arena + ARENA_FASTBINS : 0,
		       arena_field(glibc, arena, TOP_TO_SYSTEM_MEM));
	if (arena == glibc->main_arena)
		chunks_count(chunks, main_heap);
	else
		is_whole = walk_heaps(glibc, arena);
	return (fastbins_end(&chunks->fastbins) && is_whole) || walk_does_not_add_up(chunks->walk);
}

bool glibc_walk(struct walk *walk)
{
	struct glibc glibc = {.chunks.walk = walk};
	struct chunk_range main_heap;
	uint64_t arena;

	if (!find_allocator(&glibc))
		return true;
	if (!is_known_version(walk, glibc.image) || !find_main_heap(&glibc, &main_heap) ||
	    !walk_mapped_chunks(&glibc))
		return false;
	walk_note_code(walk, glibc.image);
	glibc.chunks.image = glibc.image;
	arena = glibc.main_arena;
	for (unsigned count = 0; count < MAX_ARENAS && arena; count++) {
		if (!walk_arena(&glibc, arena, &main_heap))
			return false;
		arena = arena_field(&glibc, arena, TOP_TO_NEXT);
		if (arena == glibc.main_arena)
			return true;
	}
	return walk_does_not_add_up(walk);
}
