/* Puts censuses of the largest heaps into the trace. A thread takes them, so the ring never waits.
 */
#pragma once

#include "resolve/resolver.h"
#include "trace/writer.h"

struct census_log;

/* It forks, so create it before anything that a worker must not inherit. */
struct census_log *census_log_create(void);
/* Abandons the censuses that are under way. */
void census_log_destroy(struct census_log *log);

/* At the trace's time 0. */
void census_log_begin(struct census_log *log, const struct resolver *resolver,
		      struct trace_writer *writer);
/* Writes those that are done, and starts those that are due. */
void census_log_work(struct census_log *log);
/* The same for the last ones. Returns how many are left: call it until none are. */
uint32_t census_log_finish(struct census_log *log);
