#include "query/services/levels.h"

#include <stdbool.h>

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

unsigned levels_count_falls(const struct levels *levels, unsigned point, unsigned last,
			    int64_t depth)
{
	int64_t crest = levels->high[point], trough = 0;
	bool is_falling = false;
	unsigned falls = 0;

	while (++point <= last) {
		if (is_falling && levels->high[point] - trough >= depth) {
			is_falling = false;
			crest = levels->high[point];
		} else if (is_falling) {
			trough = MIN(trough, levels->low[point]);
		} else if (crest - levels->low[point] >= depth) {
			is_falling = true;
			trough = levels->low[point];
			falls++;
		} else {
			crest = MAX(crest, levels->high[point]);
		}
	}
	return falls;
}
