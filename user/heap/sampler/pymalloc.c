/* What pymalloc passes on to malloc is sampled there, and only there. */
#include "heap/sampler/pymalloc.h"

#include "heap/sampler/calls.h"
#include "heap/sampler/countdown.h"
#include "heap/sampler/table.h"

#define LARGEST_OBJECT 512
#define SIZE_STEP 16
/* The same function maps the stacks of Python's frames, in smaller pieces. */
#define LEAST_ARENA (256 << 10)

struct pymalloc pymalloc;
static unsigned pauses;
static bool has_arenas;
/* Since this thread's last arena. Under another's hook, nothing else shows that ours is called. */
static __thread bool was_called;

static inline uintptr_t original(int function, uintptr_t context, uintptr_t first, uintptr_t second)
{
	return ((uintptr_t(*)(uintptr_t, uintptr_t,
			      uintptr_t))pymalloc.objects.functions[function])(context, first,
									       second);
}

static inline bool is_small(size_t size)
{
	return size - 1 < LARGEST_OBJECT;
}

static void remember(uintptr_t block, size_t size)
{
	block_remember(block, size, size + -size % SIZE_STEP);
}

static __attribute__((noinline)) uintptr_t allocate_and_count(uintptr_t context, uintptr_t first,
							      uintptr_t second, int function)
{
	size_t size = function == PY_CALLOC ? first * second : first;
	uintptr_t block = original(function, context, first, second);

	if (block && countdown_picks(size))
		remember(block, size);
	return block;
}

static inline bool is_routine(size_t size)
{
	was_called = true;
	return __builtin_expect(!is_small(size), false) ||
	       __builtin_expect(countdown_skips(size), true);
}

static uintptr_t wrap_malloc(uintptr_t context, size_t size, uintptr_t unused)
{
	if (is_routine(size))
		return original(PY_MALLOC, context, size, unused);
	return allocate_and_count(context, size, unused, PY_MALLOC);
}

/* Python has checked the product. */
static uintptr_t wrap_calloc(uintptr_t context, size_t count, size_t size)
{
	if (is_routine(count * size))
		return original(PY_CALLOC, context, count, size);
	return allocate_and_count(context, count, size, PY_CALLOC);
}

/* A block from malloc stays there however small it gets, and then malloc's wrapper counts down. */
static uintptr_t wrap_realloc(uintptr_t context, uintptr_t old, size_t size)
{
	struct sampler_entry entry = {0};
	uint64_t countdown = countdown_bytes;

	was_called = true;
	if (table_may_hold(old) && (entry = table_remove_up_to(old, LARGEST_OBJECT)).address)
		sampler_report(SAMPLER_FREE, old, 0, 0);

	uintptr_t block = original(PY_REALLOC, context, old, size);

	if (!block && entry.address)
		remember(old, entry.size);
	if (block && is_small(size) && countdown == countdown_bytes && !countdown_skips(size) &&
	    countdown_picks(size))
		remember(block, size);
	return block;
}

static __attribute__((noinline)) uintptr_t forget_and_free(uintptr_t context, uintptr_t block)
{
	block_forget(block);
	return original(PY_FREE, context, block, 0);
}

static uintptr_t wrap_free(uintptr_t context, uintptr_t block, uintptr_t unused)
{
	if (__builtin_expect(table_may_hold(block), false))
		return forget_and_free(context, block);
	return original(PY_FREE, context, block, unused);
}

static uintptr_t (*const wrappers[PY_FUNCTIONS])(uintptr_t, uintptr_t, uintptr_t) = {
	wrap_malloc, wrap_calloc, wrap_realloc, wrap_free};

static bool is_ours_or_original(const struct python_allocator *place)
{
	for (int function = 0; function < PY_FUNCTIONS; function++)
		if (place->functions[function] != pymalloc.objects.functions[function] &&
		    place->functions[function] != (uintptr_t)wrappers[function])
			return false;
	return true;
}

/* Either function can stand in for the other at any moment, so this needs none of Python's locks.
 */
static bool exchange(int function, uintptr_t from, uintptr_t to)
{
	bool has_changed = false;

	for (unsigned place = 0; place < pymalloc.place_count; place++)
		has_changed |= is_ours_or_original(pymalloc.places[place]) &&
			       __sync_bool_compare_and_swap(
				       &pymalloc.places[place]->functions[function], from, to);
	return has_changed;
}

/* Backwards, so that no block is sampled before its free would be seen. */
bool pymalloc_hook(void)
{
	bool has_changed = false;

	for (int function = PY_FUNCTIONS; function--;)
		has_changed |= exchange(function, pymalloc.objects.functions[function],
					(uintptr_t)wrappers[function]);
	return has_changed;
}

void pymalloc_pause(int count)
{
	__atomic_add_fetch(&pauses, 1, __ATOMIC_SEQ_CST);
	for (int function = 0; function < count; function++)
		exchange(function, (uintptr_t)wrappers[function],
			 pymalloc.objects.functions[function]);
}

void pymalloc_resume(void)
{
	if (__atomic_load_n(&pauses, __ATOMIC_SEQ_CST) == 1)
		pymalloc_hook();
	__atomic_sub_fetch(&pauses, 1, __ATOMIC_SEQ_CST);
}

/* `-X dev` and PYTHONMALLOC set the allocators anew, but before the first arena. */
static enum python_hook check_hook(void)
{
	if (__atomic_load_n(&pauses, __ATOMIC_SEQ_CST))
		return HOOK_ON;
	if (!pymalloc_hook())
		return was_called ? HOOK_ON : HOOK_REMOVED;
	if (has_arenas)
		sampler_report(SAMPLER_ARENA, 0, 0, HOOK_REMOVED);
	return HOOK_ON;
}

void *pymalloc_new_arena(void *context, size_t size)
{
	void *arena = pymalloc.arenas.allocate(context, size);

	if (!arena || size < LEAST_ARENA)
		return arena;
	block_forget((uintptr_t)arena); /* an embedder may take its arenas from malloc */
	sampler_report(SAMPLER_ARENA, (uintptr_t)arena, size, check_hook());
	has_arenas = true;
	was_called = false;
	return arena;
}
