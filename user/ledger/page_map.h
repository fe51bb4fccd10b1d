/* A sparse map from pages to 32-bit tags. What a tag means is up to the caller; 0 is "absent". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PAGE_BYTES UINT64_C(4096)

/* How the kernel counts a resident page. The values are stored in traces. */
enum page_kind { KIND_ANON, KIND_FILE, KIND_SHMEM, KIND_COUNT };

/* Neighbouring pages with one tag. All addresses here are page-aligned, and ends are exclusive. */
struct page_run {
	uint64_t start, end;
	uint32_t tag;
};

struct page_map;

struct page_map *page_map_create(void);
/* Cheap: the two maps share their memory until either changes, so one thread must use both. */
struct page_map *page_map_clone(const struct page_map *map);
void page_map_destroy(struct page_map *map);

/* The memory that a map holds, together with all maps related to it by cloning. */
uint64_t page_map_bytes(const struct page_map *map);

/* Tag 0 removes pages, at a cost that follows the pages present and not the range's size. */
void page_map_set(struct page_map *map, uint64_t start, uint64_t end, uint32_t tag);

/*
 * Finds the first run of present pages in [start, end), cut to that range. A long run may come in
 * pieces. The map may change between calls. Only the bits of `mask` count, and every tag must
 * have one of them.
 */
bool page_map_next_masked(const struct page_map *map, uint64_t start, uint64_t end, uint32_t mask,
			  struct page_run *run);

static inline bool page_map_next(const struct page_map *map, uint64_t start, uint64_t end,
				 struct page_run *run)
{
	return page_map_next_masked(map, start, end, UINT32_MAX, run);
}

/* Moves [start, end) to `to`, replacing what is there. The ranges must not overlap. */
void page_map_move(struct page_map *map, uint64_t start, uint64_t end, uint64_t to);
