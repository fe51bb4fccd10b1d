/* Drains the ring into a trace, audits what does not add up, and recovers from losses. */
#pragma once

#include "capture/recorder.h"
#include "capture/tracer.h"

struct collector;

struct collector *collector_create(const struct tracer_settings *settings, bool debuginfod,
				   GError **error);
void collector_destroy(struct collector *collector);

struct tracer *collector_tracer(const struct collector *collector);

/* Attaches the hooks and starts the trace. With `adopt`, takes the running targets' baseline. */
bool collector_begin(struct collector *collector, int fd, const struct trace_header *header,
		     bool adopt, GError **error);
/* Does all that is due. False if the trace cannot be written. */
bool collector_work(struct collector *collector, GError **error);
/* How long it may now be left alone, unless the ring fires. */
int collector_rest_milliseconds(struct collector *collector);
bool collector_finish(struct collector *collector, GError **error);

/* Asks the kernel which processes are traced, as pid_t, and adopts those that were missed. */
GArray *collector_list_processes(struct collector *collector);
/* As far as the events have told. */
uint32_t collector_process_count(const struct collector *collector);
struct recorder_status collector_status(const struct collector *collector);
