/* Puts the figures of the targets' cgroups into the trace, in order with the events. */
#pragma once

#include "resolve/resolver.h"
#include "trace/writer.h"

struct cgroup_log;

/* `entered` is from tracer_entered_cgroups(), so destroy it before the tracer. */
struct cgroup_log *cgroup_log_create(struct trace_writer *writer, struct resolver *resolver,
				     const struct trace_header *header, const __u64 *entered,
				     uint64_t now, bool is_unattended);
void cgroup_log_destroy(struct cgroup_log *log);

/* A cgroup's path as a string id, or 0 if it is out of sight. It is read from now on. */
uint32_t cgroup_log_follow(struct cgroup_log *log, uint64_t id);

/* Before the resolver gets the event. */
void cgroup_log_observe(struct cgroup_log *log, const struct event *event);
/* Passes on what was read up to a time, before which no event is to come. */
void cgroup_log_flush(struct cgroup_log *log, uint64_t time);
/* Has everything read, and waits a moment for that. Call it until it is false. */
bool cgroup_log_await(struct cgroup_log *log);
