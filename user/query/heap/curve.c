#include "query/heap/curve.h"

#include <glib.h>
#include <math.h>

#define LEAST_RISE (256 << 10)
#define LEVEL_SHARE 100 /* a rise is at least this part of where it ends */
#define FALL_SHARE 3	/* the points miss the very crest and trough of a tooth */
#define LEAST_STEPS 3
#define STEP_SHARE 128 /* of the rise */
#define LATE_SHARE 8   /* of a rise, this part or more must come in the last quarter */
#define DEVIATIONS 3.5 /* high, as every call site gets its chance */

static int64_t floor_from(const struct curve *curve, unsigned point, unsigned last)
{
	int64_t floor = curve->at[last];

	for (; point < last; point++)
		floor = MIN(floor, curve->at[point]);
	return floor;
}

int64_t curve_gain(const struct curve *curve, unsigned point, unsigned last)
{
	return curve->at[last] - floor_from(curve, point, last);
}

int64_t curve_largest_fall(const struct curve *curve, unsigned last)
{
	int64_t fall = 0;

	for (unsigned point = last / 4; point < last; point++)
		fall = MAX(fall, curve->at[point] - floor_from(curve, point, last));
	return fall;
}

double chance_of(double bytes, uint32_t mean)
{
	return DEVIATIONS * sqrt(MAX(bytes, 0) * mean);
}

struct rise curve_rise(const struct curve *curve, unsigned last, uint32_t mean)
{
	int64_t gain = curve_gain(curve, last / 4, last), level = curve->at[last];
	int64_t fall = gain < LEAST_RISE ? gain : curve_largest_fall(curve, last);
	struct rise rise = {gain - fall, .start = last / 4};
	/* Only the blocks that came or went make two estimates differ by chance. */
	double turnover = MIN(2 * (double)level, 2 * curve->sampled) - (double)gain;
	unsigned steps = 0;

	if (rise.bytes < MAX(LEAST_RISE, level / LEVEL_SHARE) || rise.bytes < fall / FALL_SHARE ||
	    (double)rise.bytes < chance_of(turnover, mean))
		return (struct rise){0};
	for (unsigned point = rise.start + 1; point <= last; point++) {
		steps += floor_from(curve, point, last) - floor_from(curve, point - 1, last) >
			 rise.bytes / STEP_SHARE;
		rise.start = steps ? rise.start : point;
	}
	rise.is_late = curve_gain(curve, last - last / 4, last) >= rise.bytes / LATE_SHARE;
	rise.lasting = rise.is_late && steps >= LEAST_STEPS ? rise.bytes : 0;
	return rise;
}
