#include "query/replay/free_run.h"

#include "text/units.h"

/* Samples come densely while a program frees, so a pause shows that it has gone on. */
#define MOST_PAUSE (NS_PER_SECOND / 5)
#define GAIN_SHARE 16
#define LEAST_FREED (1 << 20)
#define FREED_SHARE 8

static bool lasts_until(const struct free_run *run, uint64_t time)
{
	return run->is_on && time - run->low_time <= MOST_PAUSE;
}

void free_run_follow(struct free_run *run, const struct space *space, const struct change *change,
		     struct instant before)
{
	double live = space->heap->live;
	int64_t anon = space->totals.resident[KIND_ANON];

	run->is_on = lasts_until(run, change->time) && change->type != CHANGE_MARK &&
		     MAX(live - run->low, (double)(anon - run->anon_at_low)) <=
			     (run->top - run->low) / GAIN_SHARE;
	if (change->type == CHANGE_BLOCK_FREE && !run->is_on)
		*run = (struct free_run){true, before, .top = run->live, .low = run->live + 1};
	if (change->type == CHANGE_BLOCK_FREE && live < run->low) {
		run->low = live;
		run->low_time = change->time;
		run->anon_at_low = anon;
	}
	run->live = live;
}

struct instant free_run_start(const struct free_run *run, struct instant now)
{
	bool counts = run && lasts_until(run, now.time) &&
		      run->top - run->low >= MAX(LEAST_FREED, run->top / FREED_SHARE);

	return counts ? run->start : now;
}
