/* One thread fills pages in order, and another releases each before the next one comes. */
#include "support/workload.h"

#include <sched.h>
#include <stdatomic.h>

WRITER(relay_writer)
WRITER(ballast_writer)

#define BALLAST (4 * MIB)

static char *pages, *ballast;
static atomic_size_t steps;

static void take_turns(size_t thread)
{
	for (size_t page = 0, count = number_argument(0); page < count; page++) {
		while (steps != 2 * page + thread)
			sched_yield();
		if (thread == 0)
			relay_writer(pages + page * PAGE, PAGE);
		else
			MUST(madvise(pages + page * PAGE, PAGE, MADV_DONTNEED) == 0);
		/* So that the peak lies within the relay. */
		if (thread == 1 && page == count - 1)
			MUST(munmap(ballast, BALLAST) == 0);
		steps++;
	}
}

SCENARIO(relay)
{
	pages = area(number_argument(0) * PAGE);
	ballast = area(BALLAST);
	ballast_writer(ballast, BALLAST);
	run_threads(2, take_turns);
	hold("relayed");
}
