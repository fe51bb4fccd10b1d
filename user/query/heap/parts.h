/* What anonymous memory is for, as far as its region and the stack that mapped it tell. */
#pragma once

#include "ledger/ledger.h"
#include "trace/reader.h"

enum part {
	PART_OTHER,
	PART_STACK,
	PART_COPIES, /* see space_next_copies() */
	/* What a sampled heap's pages are divided into. */
	PART_LIVE,
	PART_FREE,
	/* The heaps that the sampler can see into. */
	PART_MALLOC,
	PART_JEMALLOC,
	PART_TCMALLOC,
	PART_MIMALLOC,
	PART_PYMALLOC, /* the arenas that Python took while the sampler's hook was on */
	/* The others. */
	PART_POSSIBLE_HEAP,
	PART_PYTHON,
	PART_GO,
	PART_V8,
	PART_JVM,
	PART_OTHER_RUNTIME,
	PART_COUNT,
};

struct part_definition {
	const char *name;  /* follows "the" in a sentence */
	const char *label; /* the frame that its bytes go under, if any */
	/* How the functions begin that map it, and the names of their files. */
	const char *const *functions, *const *modules;
	/* For an allocator, how to get free space back. For a runtime, what tells the holders. */
	const char *advice;
};

extern const struct part_definition parts[PART_COUNT];

static inline bool part_is_heap(enum part part)
{
	return part >= PART_MALLOC;
}

static inline bool part_is_allocator(enum part part)
{
	return part >= PART_MALLOC && part <= PART_PYMALLOC;
}

static inline bool part_is_collected(enum part part)
{
	return part >= PART_GO;
}

bool space_has_musl(const struct trace *trace, const struct space *space);

/* Remembers what each stack maps. */
struct part_finder *part_finder_create(const struct trace *trace);
void part_finder_destroy(struct part_finder *finder);

/* The part at an address of a region. It lowers `*end` to where another may begin. */
enum part part_at(struct part_finder *finder, const struct space *space,
		  const struct region *region, uint64_t address, uint64_t *end);
