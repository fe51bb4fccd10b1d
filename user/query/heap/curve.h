/*
 * A size at evenly timed points. What counts is its floor, the least that it has from a point on,
 * since only what stays is a leak. The first quarter is warm-up.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CURVE_SLICES 32

struct curve {
	int64_t now, at[CURVE_SLICES + 1];
	double sampled; /* the estimated bytes of small blocks that were allocated after warm-up */
	uint64_t samples; /* after warm-up, of any size */
};

struct rise {
	int64_t bytes;	 /* less the largest fall; 0 if that is small, or could be chance */
	int64_t lasting; /* the same, if it came in several steps and goes on late; or else 0 */
	unsigned start;	 /* the last point before it */
	bool is_late;
};

/* Each goes up to the point `last`. `mean` is the distance between samples. */
struct rise curve_rise(const struct curve *curve, unsigned last, uint32_t mean);
int64_t curve_largest_fall(const struct curve *curve, unsigned last);
/* Above its floor at a point. */
int64_t curve_gain(const struct curve *curve, unsigned point, unsigned last);

/* How far chance may take an estimate of so many bytes, or a difference of that turnover. */
double chance_of(double bytes, uint32_t mean);
