/*
 * An event log: the events that a collector got, and the tracer's answers to it, as text. A line is
 * a type, perhaps with ".cause", and then the fields that are not 0, as name=value.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "events.h"

#define LOG_HEADER "event-log 1\n"

/* The entries that are no events. They continue enum event_type. */
enum {
	LOG_BEGIN = 64, /* these three are calls of the collector */
	LOG_WORK,
	LOG_FINISH,
	LOG_CLOCK,
	LOG_CPUS,
	LOG_LOSSES,
	LOG_AUDIT,
	LOG_LIST,
	LOG_LISTED,
	LOG_LIST_END,
	LOG_KERNEL, /* not for the collector: the kernel's totals at a mark */
	LOG_TYPES,
};

struct log_entry {
	struct event head;
	__u64 adopt;	      /* LOG_BEGIN */
	__u64 online;	      /* LOG_CPUS */
	__u64 events, stacks; /* LOG_LOSSES: since the start */
	__u64 reached;	      /* LOG_AUDIT, whose cause is its outcome */
	__u64 pid;	      /* LOG_LISTED and LOG_KERNEL */
	__u64 resident, anon; /* LOG_KERNEL: in bytes */
	char mark[MARK_BYTES];
};

/* Appends its line. Of a snapshot that has only the head, and of a path only the last name. */
void log_format(GString *text, const struct event *event);
/* The entries, as struct event. NULL with an error that names the line. */
GPtrArray *log_parse(const char *text, GError **error);
size_t log_size_of(const struct event *event);
