#include "query/cgroups/forecast.h"

#include "text/units.h"

#define STRETCHES 3
#define LEAST_SPAN (3 * NS_PER_SECOND / 2)
#define LEAST_RISE (1 << 20)
/* Each stretch must gain this part of their mean gain. */
#define EVEN_SHARE 3
/* Parts of the limit: the room in a full cgroup, and a gain worth a word. */
#define FULL_SHARE 10
#define GAIN_SHARE 8
/* In seconds. A limit that is further off is none. */
#define HORIZON (365.0 * 24 * 3600)

struct point {
	uint64_t time;
	int64_t firm;
	const struct cgroup_reading *reading;
};

static struct point point_of(const struct cgroup_reading *reading)
{
	return (struct point){reading->at.time,
			      reading_total(reading) - charges_of(reading).all_reclaimable,
			      reading};
}

/* The lowest point from one time to another, or with `sign` -1 the highest. */
static struct point extreme(const struct cgroup_history *cgroup, uint64_t from, uint64_t to,
			    int sign)
{
	guint next = MAX(readings_up_to(cgroup, from), 1), end = readings_up_to(cgroup, to);
	struct point best = point_of(reading_at(cgroup, next - 1));

	for (; next < end; next++) {
		struct point point = point_of(reading_at(cgroup, next));

		if (sign * point.firm < sign * best.firm)
			best = point;
	}
	return best;
}

/* A rise of the lows in each stretch of the span, and on to the end. No step or sawtooth has that.
 */
static bool find_rise(struct forecast *forecast, uint64_t span)
{
	struct point lows[STRETCHES + 1];
	uint64_t stretch = span / STRETCHES, start = forecast->last->at.time - span;
	const struct point *newest = &lows[STRETCHES - 1];
	int64_t gain;

	if (span < LEAST_SPAN)
		return false;
	for (int i = 0; i < STRETCHES; i++)
		lows[i] = extreme(forecast->cgroup, start + i * stretch, start + (i + 1) * stretch,
				  1);
	lows[STRETCHES] = point_of(forecast->last);
	gain = (newest->firm - lows[0].firm) / (STRETCHES - 1);
	for (int i = 0; i < STRETCHES; i++)
		if (lows[i + 1].firm - lows[i].firm < gain / EVEN_SHARE)
			return false;
	if (gain * STRETCHES < LEAST_RISE || newest->time <= lows[0].time)
		return false;
	forecast->rising = charge_that_grew(lows[0].reading, newest->reading, true);
	forecast->bytes_per_second =
		(int64_t)CLAMP((double)(newest->firm - lows[0].firm) * NS_PER_SECOND /
				       (double)(newest->time - lows[0].time),
			       1, MAX_FIGURE);
	return true;
}

/* It must pass all that came before, or it could be one tooth of a saw. */
static bool find_late_rise(struct forecast *forecast, uint64_t from, uint64_t span)
{
	struct point before = extreme(forecast->cgroup, from, forecast->last->at.time - span, -1);

	return point_of(forecast->last).firm - before.firm >= LEAST_RISE &&
	       find_rise(forecast, span);
}

static double seconds_for(const struct forecast *forecast, int64_t room)
{
	return MIN((double)MAX(room, 0) / (double)forecast->bytes_per_second, HORIZON);
}

static struct forecast forecast_own(const struct cgroup_history *cgroup, uint64_t from, uint64_t to,
				    int64_t swap_room)
{
	struct forecast forecast = {.cgroup = cgroup, .last = reading_before(cgroup, to)};
	const struct cgroup_reading *first = reading_before(cgroup, from) ?: reading_at(cgroup, 0);
	const struct cgroup_reading *last = forecast.last;
	int64_t limit = last->figures[FIGURE_LIMIT], current = last->figures[FIGURE_CURRENT];
	int64_t room = limit - current + charges_of(last).all_reclaimable;
	int64_t firm = point_of(last).firm;
	bool is_full = limit - current < limit / FULL_SHARE;
	uint64_t span = last->at.time - MIN(last->at.time, MAX(from, first->at.time));

	if ((find_late_rise(&forecast, from, span / 2) || find_rise(&forecast, span / 8 * 7) ||
	     find_late_rise(&forecast, from, span / 4)) &&
	    seconds_for(&forecast, room) < HORIZON) {
		forecast.outlook = OUTLOOK_RISING;
		forecast.to_limit = (uint64_t)(seconds_for(&forecast, room) * NS_PER_SECOND);
		forecast.to_kill = (uint64_t)(seconds_for(&forecast, MAX(room, 0) + swap_room) *
					      NS_PER_SECOND);
	} else if (room < limit / FULL_SHARE) {
		forecast.outlook = OUTLOOK_TIGHT;
	} else if (!is_full && firm - point_of(first).firm > limit / GAIN_SHARE) {
		forecast.outlook = OUTLOOK_STOPPED;
	} else if (is_full || current - first->figures[FIGURE_CURRENT] > limit / GAIN_SHARE) {
		forecast.outlook = OUTLOOK_CACHE;
	}
	return forecast;
}

/* A limit on swap holds for all that is below it too. */
static int64_t swap_room_of(const struct cgroup_history *cgroup, uint64_t time)
{
	int64_t room = MAX_FIGURE;

	for (; cgroup; cgroup = cgroup->parent) {
		const struct cgroup_reading *reading = reading_before(cgroup, time);

		if (reading)
			room = MIN(room, reading->figures[FIGURE_SWAP_LIMIT] -
						 reading->figures[FIGURE_SWAP]);
	}
	return MAX(room, 0);
}

struct forecast forecast_of(const struct cgroup_history *cgroup, uint64_t from, uint64_t to)
{
	struct forecast worst = {0};

	for (const struct cgroup_history *above = cgroup;
	     above && (above == cgroup || above->parent); above = above->parent) {
		const struct cgroup_reading *last = reading_before(above, to);
		struct forecast own;

		if (!last || last->figures[FIGURE_LIMIT] == NO_LIMIT)
			continue;
		own = forecast_own(above, from, to, swap_room_of(cgroup, to));
		if (own.outlook > worst.outlook ||
		    (own.outlook == OUTLOOK_RISING && own.to_limit < worst.to_limit))
			worst = own;
	}
	return worst;
}
