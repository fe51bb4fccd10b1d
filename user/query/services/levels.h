/* An amount over time: the least and the most that it was in each of some equal slices. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define LEVEL_SLICES 96

/* Point 0 is the start, and point N the slice that ends there. */
struct levels {
	int64_t now, least, most; /* in the open slice */
	int64_t low[LEVEL_SLICES + 1], high[LEVEL_SLICES + 1];
};

static inline void levels_add(struct levels *levels, int64_t amount)
{
	levels->now += amount;
	levels->least = MIN(levels->least, levels->now);
	levels->most = MAX(levels->most, levels->now);
}

/* Forgets what the open slice has seen, as for an amount that is only known at the points. */
static inline void levels_restart(struct levels *levels)
{
	levels->least = levels->most = levels->now;
}

/* Ends the open slice. */
void levels_close(struct levels *levels, unsigned point);
/* Makes one slice of every two, once all are closed. */
void levels_halve(struct levels *levels);

/* The least from a point up to `last`. Only that has stayed. */
int64_t levels_floor(const struct levels *levels, unsigned point, unsigned last);
int64_t levels_largest_fall(const struct levels *levels, unsigned point, unsigned last);
/* Counts its falls by `depth` or more from a crest. `points`, if given, gets where each ended. */
unsigned levels_find_troughs(const struct levels *levels, unsigned point, unsigned last,
			     int64_t depth, unsigned *points);
