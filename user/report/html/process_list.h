/* The processes that the HTML lists: the selected ones, or of too many, some by program. */
#pragma once

#include "query/report.h"
#include "report/encode/json.h"

/* One process, or the short-lived ones of one program. */
struct listed_process {
	const struct trace_process *process;	   /* of several, the largest */
	const struct trace_identity *first, *last; /* of those that are selected */
	struct peak_pair peaks; /* that process's; no bytes if it never counted */
	struct instant end;	/* before its teardown */
	const char *program;	/* NULL for one process */
	uint32_t count;
};

struct process_list {
	GArray *entries; /* struct listed_process, the highest peak first */
	uint32_t selected_count, grouped_count;
	GHashTable *indexes;  /* by a process's id */
	GHashTable *services; /* the ids of those whose figures are kept apart */
};

/* Lists at most `most` by themselves. Needs instants_find() done. The replay owns it. */
struct process_list *process_list_create(struct replay *replay, const struct instants *instants,
					 uint32_t most);

/* Of a selected process. */
uint32_t process_list_index(const struct process_list *list, const struct trace_process *process);

/* What its figures go under. Of too many services, those with the smallest processes share 0. */
uint32_t process_list_service(const struct process_list *list, const struct trace_service *service);

static inline const struct listed_process *process_list_at(const struct process_list *list,
							   uint32_t index)
{
	return &g_array_index(list->entries, struct listed_process, index);
}

/* Writes "processes" and "events". */
void process_list_write(const struct process_list *list, const struct selection *selection,
			struct json *json);
