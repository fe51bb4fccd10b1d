/* Memory grows while the outer frames of the stack are in swap. */
#include "support/workload.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>

#define GAP (5 * PAGE)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)

WRITER(leak)

static char *page_of(const void *address)
{
	return (char *)((uintptr_t)address & -PAGE);
}

static bool is_swapped(const void *address)
{
	int fd = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entry;

	MUST(pread(fd, &entry, sizeof(entry), (off_t)((uintptr_t)address / PAGE * sizeof(entry))) >
	     0);
	close(fd);
	return entry & PAGE_IS_SWAPPED;
}

/* Its caller's return address is in the page of `cold`, or in the next. */
SITE void work(const char *cold, const char *pause)
{
	volatile char gap[GAP];

	gap[0] = 0;
	do
		page_out(page_of(cold) - PAGE, 2 * PAGE);
	while (!is_swapped(cold));
	if (pause)
		hold(pause);
	leak(area(MIB), MIB);
	MUST(is_swapped(cold) && !gap[0]);
}

/* All of these lay out the same frames, and touch no new page on their way in. */
#define CALLER(name)                                                                               \
	SITE void name(const char *pause)                                                          \
	{                                                                                          \
		work(__builtin_frame_address(0), pause);                                           \
		__asm__ volatile("");                                                              \
	}
CALLER(first_caller)
CALLER(second_caller)

SITE void *take_turns(void *result)
{
	volatile char gap[GAP];

	gap[0] = 0;
	for (int i = 0; i < 2; i++) {
		first_caller(NULL);
		second_caller(NULL);
	}
	return gap[0] ? NULL : result;
}

SCENARIO(callers_take_turns)
{
	pthread_t thread;

	stay_on_this_cpu();
	allow_huge_pages(false);
	take_turns(NULL);
	MUST(!pthread_create(&thread, NULL, take_turns, NULL) && !pthread_join(thread, NULL));
	IN_CHILD(take_turns(NULL));
}

SCENARIO(swapped_before_tracing)
{
	volatile char gap[GAP];

	gap[0] = 0;
	stay_on_this_cpu();
	first_caller("swapped");
	MUST(!gap[0]);
}

/* Under a limit on its cgroup. */
SITE void outgrow(void)
{
	volatile char gap[GAP];

	gap[0] = 0;
	for (int i = 0; i < 24; i++)
		leak(area(MIB), MIB);
	MUST(!gap[0]);
}

SCENARIO(under_pressure)
{
	outgrow();
	__asm__ volatile("");
}
