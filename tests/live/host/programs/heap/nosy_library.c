/* Looks for allocators as folly, BoringSSL and Ruby do, and allocates before any constructor. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAMES(X) X(mallocx) X(sdallocx) X(tc_malloc) X(mi_malloc) X(free_sized) X(cfree) X(_Znwm)
#define DECLARE(name) void weak_##name(void) __asm__(#name) __attribute__((weak));
NAMES(DECLARE)

void look_around(void);

static char *early;

static void print_early(void)
{
	early = realloc(early, 1 << 20); /* NOLINT(bugprone-suspicious-realloc-usage) */
	puts(early);
	free(early);
}

/* The loader calls it before it has relocated a preloaded library. */
__attribute__((used)) static void (*resolve(void))(void)
{
#ifdef ALLOCATES_EARLY
	free(calloc(10, 10));
	early = realloc(strdup("early"), 100);
#endif
	return print_early;
}

static void chosen(void) __attribute__((ifunc("resolve")));

static void look_for(const char *name, void (*weak)(void))
{
	void *found = dlsym(RTLD_DEFAULT, name);

	printf("%s: weak %d, dlsym %d, same %d\n", name, !!weak, !!found, found == weak);
}

void look_around(void)
{
#define LOOK_FOR(name) look_for(#name, weak_##name);
	NAMES(LOOK_FOR)
	if (early)
		chosen();
}
