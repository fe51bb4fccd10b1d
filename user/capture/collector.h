/* Drains the ring into a trace, audits what does not add up, and recovers from losses. */
#pragma once

#include "capture/status.h"
#include "capture/tracer.h"
#include "trace/records.h"

struct collector_options {
	struct tracer_settings tracer;
	const char *comm; /* the whole name, for FILTER_COMM; it is not copied */
	uint64_t memory;  /* the machine's, or our cgroup's */
	bool is_unattended, verbose, debuginfod;
};

struct collector;

struct collector *collector_create(const struct collector_options *options, GError **error);
void collector_destroy(struct collector *collector);

struct tracer *collector_tracer(const struct collector *collector);
/* Both exist from collector_begin() on. */
struct trace_writer *collector_writer(const struct collector *collector);
const struct resolver *collector_resolver(const struct collector *collector);

/* Listens to every process that loads this file of the heap sampler. */
bool collector_listen(struct collector *collector, int fd);
/* Why the command that was just started has no sampler. */
void collector_note_refusal(struct collector *collector, enum sampling reason);

/* Attaches the hooks, and takes over the writer. With `adopt`, takes the targets' baseline. */
bool collector_begin(struct collector *collector, struct trace_writer *writer,
		     const struct trace_header *header, bool adopt, GError **error);
/* Does all that is due. False if the trace cannot be written. */
bool collector_work(struct collector *collector, GError **error);
/* How long it may now sleep, unless the ring fires. */
int collector_sleep_ms(struct collector *collector);
/* Ends the recording. Until collector_finish(), the trace still takes censuses. */
bool collector_stop(struct collector *collector, GError **error);
bool collector_finish(struct collector *collector, GError **error);

/* Asks the kernel which processes are traced, as pid_t, and adopts those that were missed. */
GArray *collector_list_processes(struct collector *collector);
/* As far as the events have told. */
uint32_t collector_process_count(const struct collector *collector);
struct recorder_status collector_status(const struct collector *collector);
