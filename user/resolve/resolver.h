/* Turns the tracer's events into ledger changes. It does no I/O, and knows time only from them. */
#pragma once

#include <glib.h>

#include "control.h"
#include "events.h"
#include "trace/records.h"

/* Where changes go, and where the ids in them come from. */
struct resolver_sink {
	void *context;
	void (*change)(void *context, const struct change *change);
	uint32_t (*string)(void *context, const char *text);
	uint32_t (*file)(void *context, const struct trace_file *file);
	/* The stack `[kernel];name`. */
	uint32_t (*actor)(void *context, const char *name);
	uint32_t (*sampler)(void *context);		/* the stack SAMPLER_LABEL */
	uint32_t (*cgroup)(void *context, uint64_t id); /* its path, as a string id */
	/* The masked command line of a running process, or "". The caller frees it. */
	char *(*command)(uint32_t pid);
	/* No more will be heard of the space that events call by this number. */
	void (*space_ended)(void *context, uint32_t space);
};

struct resolver;

/* `vsyscall` is that page's region, if the kernel has one: no event ever shows it. */
struct resolver *resolver_create(const struct resolver_sink *sink, const struct region *vsyscall);
void resolver_destroy(struct resolver *resolver);

/* `stack` is the event's stack as the trace knows it. */
void resolver_feed(struct resolver *resolver, const struct event *event, size_t size,
		   uint32_t stack);

/* Adds a change that someone may ask about, such as a tick, with the totals up to date. */
void resolver_note(struct resolver *resolver, const struct change *change, uint64_t now);

/* Passes on the changes that no longer wait for the audit. Call it several times a second. */
void resolver_flush(struct resolver *resolver, uint64_t now);
/* Passes on everything. */
void resolver_finish(struct resolver *resolver, uint64_t now);

struct audit_plan {
	struct audit_request request;
	bool recount; /* the kernel's counters may have been misread too */
};

/* Finds a space whose pages or regions do not add up, and whose turn it is. */
bool resolver_next_audit(struct resolver *resolver, uint64_t now, struct audit_plan *plan);
bool resolver_needs_audit(const struct resolver *resolver, uint32_t space);
/* Sets the space's next turn from what this one cost. */
void resolver_audit_done(struct resolver *resolver, uint32_t space, uint64_t began, uint64_t now);
bool resolver_has_audits(const struct resolver *resolver);
bool resolver_awaits_baseline(const struct resolver *resolver);

/*
 * Finds the next table whose pages' names are wanted, to learn which are shared. The answer to the
 * previous request must have been fed. With `eager`, there are no pauses.
 */
bool resolver_next_names(struct resolver *resolver, uint64_t now, bool eager,
			 struct audit_request *request);

/* A request to recount each space, as struct audit_request. */
GArray *resolver_list_spaces(const struct resolver *resolver);
/* Ends the processes that were known at `began` but are not among `pids`. */
void resolver_end_unlisted(struct resolver *resolver, GHashTable *pids, uint64_t began);

/* Why the launched command has no heap sampler. */
void resolver_note_refusal(struct resolver *resolver, enum sampling reason);
/* A space has a sampler, with its state at this address. If `is_late`, it has reported unheard. */
void resolver_note_sampler(struct resolver *resolver, uint32_t number, uint64_t state,
			   bool is_late);

struct listing_request {
	uint32_t space, pid;
	uint64_t state;
};

/* Finds a sampler whose table should be read. */
bool resolver_next_listing(struct resolver *resolver, struct listing_request *request);
guint resolver_listings_wanted(const struct resolver *resolver);
/*
 * Takes its struct sampler_entry, with no event since the request. The reports that were made
 * meanwhile come later, and bring each block that they are about to its right end.
 */
void resolver_list_blocks(struct resolver *resolver, uint32_t number,
			  const struct sampler_state *state, const GArray *entries);

/* A struct title_request for each process whose turn it is, or for all. */
GArray *resolver_titles_due(struct resolver *resolver, uint64_t now, bool all);
/* `text` is only the first argument: a later one, cut up in place, could slip past the mask. */
void resolver_note_title(struct resolver *resolver, const struct title_request *request,
			 const char *text);

struct process_size {
	uint32_t pid, process, space; /* the last two as the trace has them */
	int64_t anonymous;	      /* with what is in swap */
};

/* A struct process_size for each space. */
GArray *resolver_process_sizes(const struct resolver *resolver);
/* The stacks, as uint32_t, that a later change may have although the ledger lacks them. */
GArray *resolver_held_stacks(const struct resolver *resolver);
uint32_t resolver_process_count(const struct resolver *resolver);
uint64_t resolver_resident_bytes(const struct resolver *resolver);

/* A region's path without " (deleted)". The caller frees it. */
char *region_event_path(const struct region_event *event);
