#include "query/census/verdict.h"

#include "text/units.h"

#define LEAST_FREE (16 << 20)
#define LEAST_OUTSIDE (1 << 20)
#define OUTSIDE_FACTOR 4
#define SWAP_SHARE 10
#define NOISE_SHARE 100 /* how far a census of a busy heap may be off */
#define FALL_FACTOR 3
#define LEAST_STEPS 3
#define HOLDER_SHARE 4
#define LEAST_HOLDER_GAIN (8 << 10)
/* The first half of the time, and the last fifth, must each bring so much of their share. */
#define LEAST_PACE 0.25
#define LATE 0.8

/* Each says more than the one before. */
enum course { COURSE_FLAT, COURSE_STOPPED, COURSE_UNSURE, COURSE_RISING };

struct judge {
	const GPtrArray *censuses;
	guint last;
	int64_t live, heap_gain;
};

static double progress_at(const struct judge *judge, guint index)
{
	const struct census *const *all = (const void *)judge->censuses->pdata;

	return (double)(all[index]->time - all[0]->time) /
	       (double)(all[judge->last]->time - all[0]->time);
}

/* The latest census up to that share of the time, but none of the two ends. */
static guint census_by(const struct judge *judge, double share)
{
	guint index = 1;

	while (index + 1 < judge->last && progress_at(judge, index + 1) <= share)
		index++;
	return index;
}

static bool keeps_pace(const struct judge *judge, const int64_t *bytes, guint from, guint to)
{
	return (double)(bytes[to] - bytes[from]) >=
	       LEAST_PACE * (double)(bytes[judge->last] - bytes[0]) *
		       (progress_at(judge, to) - progress_at(judge, from));
}

/* `least` is the smallest gain that counts. */
static enum course course_of(const struct judge *judge, const int64_t *bytes, int64_t least)
{
	int64_t gain = bytes[judge->last] - bytes[0], highest = bytes[0], fall = 0;
	unsigned steps = 0;

	for (guint i = 1; i <= judge->last; i++) {
		steps += bytes[i] > highest;
		highest = MAX(highest, bytes[i]);
		fall = MAX(fall, highest - bytes[i]);
	}
	if (gain < least || gain < FALL_FACTOR * fall || (gain < CENSUS_LEAST_GAIN && fall))
		return COURSE_FLAT;
	if (judge->last > 1 && !keeps_pace(judge, bytes, census_by(judge, LATE), judge->last))
		return COURSE_STOPPED;
	if (gain < CENSUS_LEAST_GAIN && steps <= LEAST_STEPS)
		return COURSE_UNSURE;
	/* Where the heap itself has not grown, a few censuses may have met a wave's rise. */
	if (judge->heap_gain < gain / 2 && (steps < LEAST_STEPS || fall))
		return gain >= judge->live / NOISE_SHARE ? COURSE_UNSURE : COURSE_FLAT;
	return judge->last == 1 || keeps_pace(judge, bytes, 0, census_by(judge, 0.5))
		       ? COURSE_RISING
		       : COURSE_UNSURE;
}

static enum course course_of_all(const struct judge *judge)
{
	int64_t live[CENSUS_MAX_SERIES] = {0};

	for (guint i = 0; i <= judge->last; i++)
		live[i] = census_figure(judge->censuses->pdata[i], HEAP_LIVE);
	return course_of(judge, live, CENSUS_LEAST_GAIN);
}

struct leader {
	uint32_t row;
	int64_t gain;
	enum course course;
};

/*
 * A row that only takes over from another, as in a cache that is refilled, gains nothing. A leak
 * that took weeks to fill the heap gains little, so less counts in a row that holds much of it.
 */
static struct leader find_leader(const struct judge *judge, const GPtrArray *rows, int64_t all)
{
	struct leader leader = {.row = CENSUS_NO_ROW};

	for (guint row = 0; row < rows->len; row++) {
		const int64_t *bytes = rows->pdata[row];
		int64_t gain = bytes ? bytes[judge->last] - bytes[0] : 0;
		enum course course;

		if (gain <= 0 || all < gain / 2)
			continue;
		course = course_of(judge, bytes,
				   bytes[0] >= judge->live / HOLDER_SHARE ? LEAST_HOLDER_GAIN
									  : CENSUS_LEAST_GAIN);
		if (course > leader.course || (course == leader.course && gain > leader.gain))
			leader = (struct leader){row, gain, course};
	}
	return leader;
}

static bool is_fragmented(const struct census *census)
{
	int64_t free = census_figure(census, HEAP_FREE);

	return free >= LEAST_FREE && free >= census_figure(census, HEAP_LIVE) / 2;
}

bool heap_is_much_in_swap(const struct heap_contents *contents)
{
	return contents->first->swapped > contents->first->anonymous / SWAP_SHARE ||
	       contents->last->swapped > contents->last->anonymous / SWAP_SHARE;
}

static enum trend_kind judge_growth(struct heap_contents *contents, enum course course,
				    int64_t gain)
{
	int64_t freed = heap_grown(contents, HEAP_FREE);
	int64_t live = census_figure(contents->last, HEAP_LIVE);
	bool keeps_much =
		is_fragmented(contents->last) || (freed >= LEAST_FREE && freed > ABS(gain));

	if (keeps_much && (course != COURSE_RISING || freed > gain || gain < live / NOISE_SHARE))
		return TREND_FRAGMENTED;
	if (course == COURSE_RISING)
		return TREND_GROWING;
	contents->has_stopped = course == COURSE_STOPPED;
	return course == COURSE_UNSURE ? TREND_SHORT : TREND_STEADY;
}

static int64_t rate_of(const struct heap_contents *contents, int64_t gain)
{
	return (int64_t)((double)gain * NS_PER_SECOND /
			 (double)(contents->last->time - contents->first->time));
}

static uint32_t judge_heap(struct heap_contents *contents, const GPtrArray *censuses,
			   const GPtrArray *rows)
{
	const struct census *first = contents->first, *last = contents->last;
	struct judge judge = {censuses, censuses->len - 1, census_figure(last, HEAP_LIVE),
			      census_resident(last) - census_resident(first)};
	int64_t gain = heap_grown(contents, HEAP_LIVE);
	int64_t outside = census_outside(last) - census_outside(first);
	struct leader leader;

	contents->verdict = is_fragmented(last) ? TREND_FRAGMENTED : TREND_SHORT;
	if (heap_is_much_in_swap(contents))
		contents->verdict = TREND_UNSEEN;
	if (!contents->has_growth || contents->verdict == TREND_UNSEEN)
		return CENSUS_NO_ROW;
	if (outside >= LEAST_OUTSIDE && outside / OUTSIDE_FACTOR > MAX(gain, judge.heap_gain) &&
	    outside >= last->anonymous / NOISE_SHARE) {
		contents->verdict = TREND_OUTSIDE;
		contents->rate = rate_of(contents, outside);
		return CENSUS_NO_ROW;
	}
	leader = find_leader(&judge, rows, gain);
	contents->verdict = judge_growth(contents, MAX(leader.course, course_of_all(&judge)), gain);
	contents->has_leader = contents->verdict == TREND_GROWING && leader.course == COURSE_RISING;
	contents->rate = rate_of(contents, contents->has_leader ? leader.gain : gain);
	return contents->has_leader ? leader.row : CENSUS_NO_ROW;
}

uint32_t census_judge(struct heap_contents *contents, const GPtrArray *censuses,
		      const GPtrArray *rows)
{
	uint32_t leader = judge_heap(contents, censuses, rows);
	int64_t outside = census_outside(contents->last);

	/* A calm heap says nothing of a process whose memory lies elsewhere, as in a JVM. */
	if ((contents->verdict == TREND_STEADY || contents->verdict == TREND_SHORT) &&
	    outside > MAX(census_resident(contents->last), LEAST_OUTSIDE))
		contents->verdict = TREND_UNSEEN;
	return leader;
}
