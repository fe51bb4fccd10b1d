/*
 * Calls the entry points that its arguments name. Each that allocates keeps KEPT small blocks, and
 * gives one large block to each that frees.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "rssblame.h"

#define KEPT 1000
#define SMALL 1024L
#define LARGE 16384L
#define ALIGN 16L

// clang-format off
#define NEW(X, name, nothrow, aligned, both) \
	X(name, (size)) X(name##nothrow, (size, text)) \
	X(name##aligned, (size, ALIGN)) X(name##both, (size, ALIGN, text))
#define CXX_NEW(X, name) NEW(X, name, RKSt9nothrow_t, St11align_val_t, St11align_val_tRKSt9nothrow_t)
#define TC_NEW(X, name) NEW(X, name, _nothrow, _aligned, _aligned_nothrow)
#define C_MAKERS(X, prefix) \
	X(prefix##malloc, (size)) X(prefix##calloc, (size / 8, 8L)) X(prefix##realloc, (0L, size)) \
	X(prefix##memalign, (ALIGN, size)) X(prefix##valloc, (size)) X(prefix##pvalloc, (size))
#define MAKERS(X) \
	C_MAKERS(X, ) C_MAKERS(X, __libc_) C_MAKERS(X, tc_) C_MAKERS(X, mi_) \
	CXX_NEW(X, _Znwm) CXX_NEW(X, _Znam) TC_NEW(X, tc_new) TC_NEW(X, tc_newarray) \
	NEW(X, mi_new, _nothrow, _aligned, _aligned_nothrow) \
	X(posix_memalign, (&block, ALIGN, size)) X(tc_posix_memalign, (&block, ALIGN, size)) \
	X(mi_posix_memalign, (&block, ALIGN, size)) X(reallocarr, (&block, size / 8, 8L)) \
	X(aligned_alloc, (ALIGN, size)) X(mi_aligned_alloc, (ALIGN, size)) \
	X(reallocarray, (0L, size / 8, 8L)) X(mi_reallocn, (0L, size / 8, 8L)) X(reallocf, (0L, size)) \
	X(strdup, (text + LARGE - size)) X(strndup, (text, size - 1)) \
	X(mi_strdup, (text + LARGE - size)) X(mi_strndup, (text, size - 1)) \
	X(mallocx, (size, 0L)) X(rallocx, (malloc(1), size, 0L)) \
	X(xallocx, (block = malloc(size), size, 0L, 0L)) X(tc_malloc_skip_new_handler, (size)) \
	X(mi_zalloc, (size)) X(mi_mallocn, (size / 8, 8L)) X(mi_new_n, (size / 8, 8L)) \
	X(mi_malloc_aligned, (size, ALIGN)) X(mi_zalloc_aligned_at, (size, ALIGN, 0L)) \
	X(mi_calloc_aligned, (size / 8, 8L, ALIGN)) X(mi_recalloc, (0L, size / 8, 8L))

#define DELETE(X, name, nothrow, aligned, both, sized, sized_aligned) \
	X(name, (block)) X(name##nothrow, (block, text)) \
	X(name##aligned, (block, ALIGN)) X(name##both, (block, ALIGN, text)) \
	X(name##sized, (block, LARGE)) X(name##sized_aligned, (block, LARGE, ALIGN))
#define CXX_DELETE(X, name) DELETE(X, name, RKSt9nothrow_t, St11align_val_t, \
	St11align_val_tRKSt9nothrow_t, m, mSt11align_val_t)
#define TC_DELETE(X, name) DELETE(X, name, _nothrow, _aligned, _aligned_nothrow, _sized, _sized_aligned)
/* Those that also allocate come first: a new block at a freed address would hide a missed free. */
#define ENDERS(X) \
	X(realloc, (block, 4 * LARGE)) X(__libc_realloc, (block, 4 * LARGE)) \
	X(tc_realloc, (block, 4 * LARGE)) X(mi_realloc, (block, 4 * LARGE)) \
	X(reallocarray, (block, 4L, LARGE)) X(reallocarr, (&block, 4L, LARGE)) \
	X(reallocf, (block, 4 * LARGE)) X(rallocx, (block, 4 * LARGE, 0L)) \
	X(mi_rezalloc_aligned, (block, 4 * LARGE, ALIGN)) X(mi_new_realloc, (block, 4 * LARGE)) \
	X(mi_heap_realloc, (call_mi_heap_new(0L), block, 4 * LARGE)) \
	X(free, (block)) X(cfree, (block)) X(__libc_free, (block)) X(__libc_cfree, (block)) \
	X(free_sized, (block, LARGE)) X(free_aligned_sized, (block, ALIGN, LARGE)) \
	CXX_DELETE(X, _ZdlPv) CXX_DELETE(X, _ZdaPv) TC_DELETE(X, tc_delete) TC_DELETE(X, tc_deletearray) \
	X(dallocx, (block, 0L)) X(sdallocx, (block, LARGE, 0L)) \
	X(tc_free, (block)) X(tc_cfree, (block)) X(tc_free_sized, (block, LARGE)) \
	X(mi_free, (block)) X(mi_cfree, (block)) X(mi_free_size, (block, LARGE)) \
	X(mi_free_aligned, (block, ALIGN)) X(mi_free_size_aligned, (block, LARGE, ALIGN))
// clang-format on

static char text[LARGE];

/* Weak, as no allocator has them all. Without a prototype, as they all differ. */
#define DECLARE(name, arguments) void *call_##name() __asm__(#name) __attribute__((weak));
MAKERS(DECLARE)
ENDERS(DECLARE)
DECLARE(mi_heap_new, )

#define MAKER(name, arguments)                                                                     \
	static void *make_##name(long size)                                                        \
	{                                                                                          \
		void *block = NULL, *result = call_##name arguments;                               \
		return block ? block : result;                                                     \
	}
MAKERS(MAKER)

#define ENDER(name, arguments)                                                                     \
	static void end_##name(void *block)                                                        \
	{                                                                                          \
		call_##name arguments;                                                             \
	}
ENDERS(ENDER)

#define MAKER_ROW(name, arguments) {#name, make_##name},
static const struct {
	const char *name;
	void *(*make)(long size);
} makers[] = {MAKERS(MAKER_ROW)};

#define ENDER_ROW(name, arguments) {#name, end_##name},
static const struct {
	const char *name;
	void (*end)(void *block);
} enders[] = {ENDERS(ENDER_ROW)};

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static bool is_named(char **names, const char *name)
{
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

static void keep(char **names)
{
	for (size_t i = 0; i < COUNT(makers); i++)
		for (int left = is_named(names, makers[i].name) ? KEPT : 0; left; left--)
			makers[i].make(SMALL);
}

static void pair(char **names)
{
	static void *blocks[COUNT(enders)][COUNT(makers)];

	for (size_t i = 0; i < COUNT(enders); i++)
		for (size_t j = 0; j < COUNT(makers); j++)
			if (is_named(names, enders[i].name) && is_named(names, makers[j].name))
				blocks[i][j] = makers[j].make(LARGE);
	for (size_t i = 0; i < COUNT(enders); i++)
		for (size_t j = 0; j < COUNT(makers); j++)
			if (blocks[i][j])
				enders[i].end(blocks[i][j]);
}

int main(int argc, char **argv)
{
	memset(text, 'x', sizeof(text) - 1);
	keep(argv + 1);
	pair(argv + 1);
	rssblame_mark("done");
	return argc < 2;
}
