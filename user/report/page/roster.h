/* The processes that the page lists: the selected ones, or of too many the largest. */
#pragma once

#include "report/encode/json.h"
#include "report/replay/selection.h"

struct listed_process {
	const struct trace_process *process;
	const struct trace_identity *first, *last; /* of those that are selected */
	int64_t peak;
	struct instant peak_at;
};

struct roster {
	GArray *listed; /* struct listed_process, the highest peak first */
	uint32_t selected_count;
	GHashTable *indexes;
};

/* Costs a replay. */
struct roster *roster_create(struct trace *trace, const struct selection *selection,
			     GError **error);
void roster_destroy(struct roster *roster);

/* For a process that is not listed, the length of the list. */
uint32_t roster_index(const struct roster *roster, const struct trace_process *process);

/* Writes "processes" and "events". `stops` is an array of struct stop. */
void roster_write(const struct roster *roster, const struct selection *selection,
		  const GArray *stops, struct json *json);
