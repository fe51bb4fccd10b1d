/* A wrapper for each entry point. Nearly always it counts, and jumps to the allocator. */
#include "heap/sampler/entries.h"

#include "arch.h"
#include "heap/sampler/countdown.h"
#include "heap/sampler/table.h"

/* On an overflow, a size that no allocator grants. */
static inline uintptr_t product(uintptr_t count, uintptr_t size)
{
	uintptr_t bytes;

	return __builtin_mul_overflow(count, size, &bytes) ? UINTPTR_MAX : bytes;
}

static inline uintptr_t stored(uintptr_t pointer)
{
	return pointer ? *(uintptr_t *)pointer : 0;
}

static inline bool is_routine(enum effect effect, uintptr_t old, uintptr_t size)
{
	if (effect & (COPIES | STRETCHES))
		return false;
	/* One comparison asks both whether the table may hold it and whether there is no target. */
	if ((effect & RELEASES) && *filter_count(old) >= targets_found)
		return false;
	return !(effect & ALLOCATES) || countdown_skips(size);
}

static __attribute__((noinline)) uintptr_t look_closer(enum entry entry, const struct call *call)
{
	if (!is_relocated())
		return early_call(entry, call);
	if (!targets_found)
		targets_find();
	if (is_early_block(call->old))
		return early_call(entry, call);
	return call_observe(&targets[entry], call);
}

/* In two parts, so that the first needs no frame. */
#define WRAPPER(name, effect, old, size)                                                           \
	static __attribute__((noinline)) uintptr_t observe_##name(PARAMETERS)                      \
	{                                                                                          \
		struct call call = {effect, old, size, {ARGUMENTS}};                               \
                                                                                                   \
		return look_closer(ENTRY_##name, &call);                                           \
	}                                                                                          \
	static uintptr_t wrap_##name(PARAMETERS)                                                   \
	{                                                                                          \
		if (__builtin_expect(is_routine(effect, old, size), true))                         \
			return targets[ENTRY_##name].function(ARGUMENTS);                          \
		return observe_##name(ARGUMENTS);                                                  \
	}
ALL_ENTRIES(WRAPPER)

#define ENTRY_POINT(name, effect, ...) {#name, wrap_##name, effect},
const struct entry_point entry_points[ENTRY_COUNT] = {ALL_ENTRIES(ENTRY_POINT)};

#define EXPORT(name, ...)                                                                          \
	EXPORTED entry_function exported_##name __asm__(#name)                                     \
		__attribute__((alias("wrap_" #name)));
GLIBC_ENTRIES(EXPORT)

/* As in glibc, only for old programs: dlsym() does not find it. */
__asm__(".symver cfree, cfree@" FIRST_GLIBC_VERSION);
