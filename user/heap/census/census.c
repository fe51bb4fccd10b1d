#include "heap/census/census.h"

#include <string.h>

#include "heap/census/walk.h"

#define MOST_PASSES 4
/* A walk loses its place now and then in a heap that changes under it. */
#define UNREAD_SHARE 100
#define LEAST_UNREAD (256 << 10)
/* A program that brings its own allocator leaves the C library's with next to nothing. */
#define TOKEN_HEAP (2 << 20)
#define OUTSIDE_FACTOR 8
#define LEAST_OUTSIDE (8 << 20)

static bool (*const walkers[ALLOCATOR_COUNT])(struct walk *) = {
	[ALLOCATOR_GLIBC] = glibc_walk,
	[ALLOCATOR_JEMALLOC] = jemalloc_walk,
	[ALLOCATOR_PYMALLOC] = pymalloc_walk,
};

/* The libraries that take malloc's place, and that no walker reads. */
static const struct {
	const char *file, *name;
} other_allocators[] = {
	{"libtcmalloc", "tcmalloc"},
	{"libmimalloc", "mimalloc"},
	{"ld-musl", "musl's"},
	{"libasan", "a sanitizer's"},
	{"libtsan", "a sanitizer's"},
	{"liblsan", "a sanitizer's"},
	{"vgpreload", "Valgrind's"},
	{"libtbbmalloc_proxy", "TBB's"},
	{"libjemalloc", "a version or build of jemalloc other than 5.1 to 5.3 with 4 KiB pages"},
};

static int64_t resident_in(const struct walk *walk, enum allocator allocator)
{
	const int64_t *bytes = walk->result->bytes[allocator];

	return bytes[HEAP_LIVE] + bytes[HEAP_FREE] + bytes[HEAP_UNREAD];
}

/* What lies behind a page in swap cannot always be found. */
static bool adds_up(struct walk *walk)
{
	int64_t unread = walk->result->bytes[walk->allocator][HEAP_UNREAD];

	return (!walk_is_excessive(walk) &&
		(walk->layout->swapped || unread < LEAST_UNREAD ||
		 unread < resident_in(walk, walk->allocator) / UNREAD_SHARE)) ||
	       walk_does_not_add_up(walk);
}

static const char *other_allocator(const struct walk *walk)
{
	if (resident_in(walk, ALLOCATOR_JEMALLOC) || resident_in(walk, ALLOCATOR_PYMALLOC))
		return NULL;
	for (guint i = 0; i < walk->layout->images->len; i++)
		for (size_t row = 0; row < G_N_ELEMENTS(other_allocators); row++)
			if (g_str_has_prefix(((struct image *)walk->layout->images->pdata[i])->name,
					     other_allocators[row].file))
				return other_allocators[row].name;
	return NULL;
}

static bool has_found_the_heap(struct walk *walk)
{
	int64_t heap = walk->counted, outside = walk->layout->anonymous - heap;
	const char *other = other_allocator(walk);

	if (other && outside > heap)
		return walk_refuse(walk, "its allocator is %s, which rssblame cannot read", other);
	if (!heap && walk->layout->swapped)
		return walk_refuse(walk, "its allocator is not one that rssblame knows, or its "
					 "tables are in swap");
	if (!heap || (heap < TOKEN_HEAP && outside > MAX(OUTSIDE_FACTOR * heap, LEAST_OUTSIDE)))
		return walk_refuse(walk, "its memory is not in a heap of glibc, jemalloc or "
					 "CPython, which are the allocators that rssblame knows");
	return true;
}

static bool is_readable(struct walk *walk)
{
	if (!walk->layout->mappings->len)
		return walk_refuse(walk, "it has exited, or is a kernel thread");
	if (walk->layout->images->len &&
	    ((struct image *)walk->layout->images->pdata[0])->is_32_bit)
		return walk_refuse(walk, "it is a 32-bit program, which rssblame cannot read");
	return true;
}

static bool count(struct walk *walk)
{
	if (!is_readable(walk))
		return false;
	for (walk->allocator = 0; walk->allocator < ALLOCATOR_COUNT; walk->allocator++)
		if (!walkers[walk->allocator](walk) || !adds_up(walk))
			return false;
	return has_found_the_heap(walk);
}

void census_take(const struct memory_source *source, const struct census_progress *progress,
		 struct census_result *result)
{
	bool tries_again = true;

	for (unsigned pass = 0; pass < MOST_PASSES && tries_again; pass++) {
		struct walk walk;

		walk_begin(&walk, source, progress, result);
		if (count(&walk))
			walk_list_groups(&walk);
		else
			memset(result->bytes, 0, sizeof(result->bytes));
		tries_again = walk.may_be_a_race;
		walk_end(&walk);
	}
}
