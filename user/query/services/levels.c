#include "query/services/levels.h"

void levels_close(struct levels *levels, unsigned point)
{
	levels->low[point] = levels->least;
	levels->high[point] = levels->most;
	levels_restart(levels);
}

void levels_halve(struct levels *levels)
{
	for (size_t point = 1; point <= LEVEL_SLICES / 2; point++) {
		levels->low[point] = MIN(levels->low[2 * point - 1], levels->low[2 * point]);
		levels->high[point] = MAX(levels->high[2 * point - 1], levels->high[2 * point]);
	}
}

int64_t levels_floor(const struct levels *levels, unsigned point, unsigned last)
{
	int64_t floor = levels->low[last];

	for (; point < last; point++)
		floor = MIN(floor, levels->low[point]);
	return floor;
}

int64_t levels_largest_fall(const struct levels *levels, unsigned point, unsigned last)
{
	int64_t crest = levels->high[point], fall = 0;

	while (++point <= last) {
		fall = MAX(fall, crest - levels->low[point]);
		crest = MAX(crest, levels->high[point]);
	}
	return fall;
}

unsigned levels_find_troughs(const struct levels *levels, unsigned point, unsigned last,
			     int64_t depth, unsigned *points)
{
	int64_t crest = levels->high[point];
	unsigned count = 0, trough = 0; /* 0 while it is not falling */

	while (++point <= last) {
		if (trough && levels->low[point] < levels->low[trough]) {
			trough = point;
		} else if (trough && levels->high[point] - levels->low[trough] >= depth) {
			trough = 0;
			crest = levels->high[point];
		} else if (!trough && crest - levels->low[point] >= depth) {
			trough = point;
			count++;
		} else {
			crest = MAX(crest, levels->high[point]);
		}
		if (trough && points)
			points[count - 1] = trough;
	}
	return count;
}
