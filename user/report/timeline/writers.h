/* The formats of `timeline`. */
#pragma once

#include <stdio.h>

#include "query/cgroups/readings.h"
#include "query/timeline.h"

/* The chart takes a timeline of its own, of at most this many steps. */
#define TIMELINE_CHART_STEPS 64

/* The total that it leads with, and what that counts. For a measure other than RSS. */
void timeline_write_peak(const struct timeline *timeline, const struct timeline_peak *peak,
			 FILE *out);
void timeline_write_chart(const struct timeline *timeline, FILE *out);
/* A line for each of the first services, each on a scale of its own. */
void timeline_write_services(const struct trace *trace, const GArray *trends, FILE *out);
void timeline_write_table(const struct timeline *timeline, FILE *out);
void timeline_write_csv(const struct timeline *timeline, const struct cgroups *cgroups, FILE *out);
void timeline_write_json(const struct timeline *timeline, const struct cgroups *cgroups, FILE *out);
