/* Wrappers around pymalloc, which serves CPython's small objects from arenas of its own. */
#pragma once

#include "heap/sampler/internal.h"

#pragma GCC visibility push(hidden)

/* The functions of a PyMemAllocatorEx, in its order. Each takes a context first. */
enum { PY_MALLOC, PY_CALLOC, PY_REALLOC, PY_FREE, PY_FUNCTIONS };

struct python_allocator {
	uintptr_t context, functions[PY_FUNCTIONS];
};

/* A PyObjectArenaAllocator. */
struct arena_allocator {
	void *context;
	void *(*allocate)(void *context, size_t size);
	void (*release)(void *context, void *arena, size_t size);
};

#define MAX_PLACES 8

struct pymalloc {
	struct python_allocator objects;
	struct arena_allocator arenas;
	/* Where Python keeps `objects`: for two domains, and again below their debug hooks. */
	struct python_allocator *places[MAX_PLACES];
	unsigned place_count;
};

extern struct pymalloc pymalloc;

/* Puts the wrappers in each place that has pymalloc itself. Returns whether one had. */
bool pymalloc_hook(void);
/* Takes the first `count` of them out, until pymalloc_resume(). */
void pymalloc_pause(int count);
void pymalloc_resume(void);

/* In place of `arenas.allocate`. It tells the recorder, and puts back a hook that was removed. */
void *pymalloc_new_arena(void *context, size_t size);

#pragma GCC visibility pop
