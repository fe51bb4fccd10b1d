/*
 * Every way into an allocator: its name, its enum effect, the old block and the size. Those two
 * are in terms of its arguments, a to f.
 */
#pragma once

// clang-format off

/* glibc has these, so the sampler can export them. Its other functions call them. */
#define GLIBC_ENTRIES(X) \
	X(malloc, ALLOCATES, 0, a) \
	X(calloc, ZEROES, 0, product(a, b)) \
	X(realloc, RESIZES, a, b) \
	X(free, RELEASES, a, 0) \
	X(cfree, RELEASES, a, 0) \
	X(posix_memalign, ALLOCATES | STORES, 0, c) \
	X(aligned_alloc, ALLOCATES, 0, b) \
	X(memalign, ALLOCATES, 0, b) \
	X(valloc, ALLOCATES, 0, a) \
	X(pvalloc, ALLOCATES, 0, a) \
	X(__libc_malloc, ALLOCATES, 0, a) \
	X(__libc_calloc, ZEROES, 0, product(a, b)) \
	X(__libc_realloc, RESIZES, a, b) \
	X(__libc_free, RELEASES, a, 0) \
	X(__libc_memalign, ALLOCATES, 0, b) \
	X(__libc_valloc, ALLOCATES, 0, a) \
	X(__libc_pvalloc, ALLOCATES, 0, a)

/* The rest matter only where another allocator defines them. */
#define C_ENTRIES(X) \
	X(reallocarray, RESIZES, a, product(b, c)) \
	X(reallocarr, RESIZES | STORES, stored(a), product(b, c)) \
	X(reallocf, RESIZES | RELEASES_ANYWAY, a, b) \
	X(free_sized, RELEASES, a, 0) \
	X(free_aligned_sized, RELEASES, a, 0) \
	X(vfree, RELEASES, a, 0) \
	X(__libc_cfree, RELEASES, a, 0) \
	X(__posix_memalign, ALLOCATES | STORES, 0, c) \
	X(__aligned_alloc, ALLOCATES, 0, b) \
	X(_aligned_malloc, ALLOCATES, 0, b) \
	X(strdup, COPIES, 0, 0) \
	X(strndup, COPIES, 0, 0) \
	X(realpath, COPIES, b, 0)

/* The operators for one object or an array: plain, nothrow, aligned, and sized. */
#define OPERATORS(X, new, delete) \
	X(new, ALLOCATES, 0, a) \
	X(new##RKSt9nothrow_t, ALLOCATES, 0, a) \
	X(new##St11align_val_t, ALLOCATES, 0, a) \
	X(new##St11align_val_tRKSt9nothrow_t, ALLOCATES, 0, a) \
	X(delete, RELEASES, a, 0) \
	X(delete##RKSt9nothrow_t, RELEASES, a, 0) \
	X(delete##St11align_val_t, RELEASES, a, 0) \
	X(delete##St11align_val_tRKSt9nothrow_t, RELEASES, a, 0) \
	X(delete##m, RELEASES, a, 0) \
	X(delete##mSt11align_val_t, RELEASES, a, 0)

#define JEMALLOC_ENTRIES(X) \
	X(mallocx, ZEROES, 0, a) \
	X(rallocx, RESIZES, a, b) \
	X(xallocx, STRETCHES, a, b) \
	X(dallocx, RELEASES, a, 0) \
	X(sdallocx, RELEASES, a, 0)

#define TCMALLOC_OPERATORS(X, new, delete) \
	X(new, ALLOCATES, 0, a) \
	X(new##_nothrow, ALLOCATES, 0, a) \
	X(new##_aligned, ALLOCATES, 0, a) \
	X(new##_aligned_nothrow, ALLOCATES, 0, a) \
	X(delete, RELEASES, a, 0) \
	X(delete##_nothrow, RELEASES, a, 0) \
	X(delete##_aligned, RELEASES, a, 0) \
	X(delete##_aligned_nothrow, RELEASES, a, 0) \
	X(delete##_sized, RELEASES, a, 0) \
	X(delete##_sized_aligned, RELEASES, a, 0)

#define TCMALLOC_ENTRIES(X) \
	TCMALLOC_OPERATORS(X, tc_new, tc_delete) \
	TCMALLOC_OPERATORS(X, tc_newarray, tc_deletearray) \
	X(tc_malloc, ALLOCATES, 0, a) \
	X(tc_malloc_skip_new_handler, ALLOCATES, 0, a) \
	X(tc_calloc, ZEROES, 0, product(a, b)) \
	X(tc_realloc, RESIZES, a, b) \
	X(tc_posix_memalign, ALLOCATES | STORES, 0, c) \
	X(tc_memalign, ALLOCATES, 0, b) \
	X(tc_valloc, ALLOCATES, 0, a) \
	X(tc_pvalloc, ALLOCATES, 0, a) \
	X(tc_free, RELEASES, a, 0) \
	X(tc_cfree, RELEASES, a, 0) \
	X(tc_free_sized, RELEASES, a, 0) \
	X(tc_free_aligned_sized, RELEASES, a, 0)

#define AND_ALIGNED(X, name, effect, old, size) \
	X(name, effect, old, size) \
	X(name##_aligned, effect, old, size) \
	X(name##_aligned_at, effect, old, size)

/* Blocks in a heap of the program's own are not sampled: mi_heap_destroy() frees them unseen. */
#define MIMALLOC_ENTRIES(X) \
	AND_ALIGNED(X, mi_malloc, ALLOCATES, 0, a) \
	AND_ALIGNED(X, mi_zalloc, ZEROES, 0, a) \
	AND_ALIGNED(X, mi_calloc, ZEROES, 0, product(a, b)) \
	AND_ALIGNED(X, mi_realloc, RESIZES, a, b) \
	AND_ALIGNED(X, mi_rezalloc, RESIZES, a, b) \
	AND_ALIGNED(X, mi_recalloc, RESIZES, a, product(b, c)) \
	AND_ALIGNED(X, mi_heap_realloc, RELEASES, b, 0) \
	AND_ALIGNED(X, mi_heap_rezalloc, RELEASES, b, 0) \
	AND_ALIGNED(X, mi_heap_recalloc, RELEASES, b, 0) \
	X(mi_heap_reallocn, RELEASES, b, 0) \
	X(mi_heap_reallocf, RELEASES, b, 0) \
	X(mi_theap_realloc, RELEASES, b, 0) \
	X(mi_urealloc, RESIZES, a, b) \
	X(mi_malloc_small, ALLOCATES, 0, a) \
	X(mi_zalloc_small, ZEROES, 0, a) \
	X(mi_mallocn, ALLOCATES, 0, product(a, b)) \
	X(mi_posix_memalign, ALLOCATES | STORES, 0, c) \
	X(mi_aligned_alloc, ALLOCATES, 0, b) \
	X(mi_memalign, ALLOCATES, 0, b) \
	X(mi_valloc, ALLOCATES, 0, a) \
	X(mi_pvalloc, ALLOCATES, 0, a) \
	X(mi_new, ALLOCATES, 0, a) \
	X(mi_new_nothrow, ALLOCATES, 0, a) \
	X(mi_new_aligned, ALLOCATES, 0, a) \
	X(mi_new_aligned_nothrow, ALLOCATES, 0, a) \
	X(mi_new_n, ALLOCATES, 0, product(a, b)) \
	X(mi_new_realloc, RESIZES, a, b) \
	X(mi_new_reallocn, RESIZES, a, product(b, c)) \
	X(mi_reallocn, RESIZES, a, product(b, c)) \
	X(mi_reallocarray, RESIZES, a, product(b, c)) \
	X(mi_reallocarr, RESIZES | STORES, stored(a), product(b, c)) \
	X(mi_reallocf, RESIZES | RELEASES_ANYWAY, a, b) \
	X(mi_aligned_recalloc, RESIZES, a, product(b, c)) \
	X(mi_aligned_offset_recalloc, RESIZES, a, product(b, c)) \
	X(mi_strdup, COPIES, 0, 0) \
	X(mi_strndup, COPIES, 0, 0) \
	X(mi_realpath, COPIES, b, 0) \
	X(mi_free, RELEASES, a, 0) \
	X(mi_cfree, RELEASES, a, 0) \
	X(mi_ufree, RELEASES, a, 0) \
	X(mi_free_small, RELEASES, a, 0) \
	X(mi_free_size, RELEASES, a, 0) \
	X(mi_free_aligned, RELEASES, a, 0) \
	X(mi_free_size_aligned, RELEASES, a, 0)

#define ALL_ENTRIES(X) \
	GLIBC_ENTRIES(X) \
	C_ENTRIES(X) \
	OPERATORS(X, _Znwm, _ZdlPv) \
	OPERATORS(X, _Znam, _ZdaPv) \
	JEMALLOC_ENTRIES(X) \
	TCMALLOC_ENTRIES(X) \
	MIMALLOC_ENTRIES(X)

// clang-format on
