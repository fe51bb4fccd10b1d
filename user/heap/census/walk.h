/* One pass over a process's heaps. An allocator is a file with one such function, and a row. */
#pragma once

#include "heap/census/census.h"

#define GROUP_CACHE 4096

struct walk {
	struct memory *memory;
	const struct layout *layout;
	struct types *types;
	struct census_result *result;
	enum allocator allocator; /* whose turn it is */
	bool may_be_a_race;	  /* the refusal, so that another pass may succeed */

	/* walk.c's own. */
	struct interner *groups;
	struct counted_group *recent[GROUP_CACHE];
	const struct census_progress *progress;
	int64_t counted, progress_due;
};

/* Each counts that allocator's heaps, if there are any. It returns false once it has refused. */
bool glibc_walk(struct walk *walk);
bool jemalloc_walk(struct walk *walk);
bool pymalloc_walk(struct walk *walk);

struct block_shape {
	uint64_t size;	 /* what is usable */
	uint32_t header; /* the bytes before it that are its own */
	uint64_t step;	 /* a request gets it if it leaves less than this unused */
};

/* Counts a live block, or with `count` -1 takes that back. Returns its resident bytes. */
int64_t walk_block(struct walk *walk, uint64_t address, const struct block_shape *shape,
		   const uint64_t words[TYPE_WORDS], int count);
void walk_add(struct walk *walk, enum heap_figure figure, int64_t bytes);
/* Adds the resident part of a range. */
void walk_range(struct walk *walk, enum heap_figure figure, uint64_t start, uint64_t end);
/* Counts what starts at that page, and returns how much to pass over; or returns 0. */
typedef uint64_t page_visitor(void *context, uint64_t address);
/* Visits the resident pages of the mappings that an allocator may have made with mmap(). */
void walk_pages(struct walk *walk, page_visitor *visit, void *context);
/* Notes where the allocator's functions are. */
void walk_note_code(struct walk *walk, const struct image *image);

/* Whether more was counted than the process can have, as when a list runs in a circle. */
bool walk_is_excessive(const struct walk *walk);
/* Both return false. */
bool walk_refuse(struct walk *walk, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool walk_does_not_add_up(struct walk *walk);

/* Puts the largest groups into the result. */
void walk_list_groups(struct walk *walk);
void walk_begin(struct walk *walk, const struct memory_source *source,
		const struct census_progress *progress, struct census_result *result);
void walk_end(struct walk *walk);
