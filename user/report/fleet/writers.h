/* What `--listen` serves. Each takes a result of what is resident, by touch and per process. */
#pragma once

#include <stdio.h>

#include "query/result.h"

/* The first two lines of a metric in Prometheus's text format. */
void metric_write_head(const char *name, const char *type, const char *help, FILE *out);
/* rssblame_resident_bytes: a bounded number of series, which add up to the result's total. */
void resident_series_write(const struct result *result, FILE *out);

/* A pprof profile of the selected processes, within Pyroscope's default limits. */
bool heap_profile_write(const struct result *result, const struct selection *selection, FILE *out,
			GError **error);
