/* What each grouping files blamed bytes under: --by. */
#pragma once

#include "query/blame.h"

enum grouping {
	BY_TOUCH,
	BY_MAP,
	BY_REGION,
	BY_THREAD,
	BY_PROCESS,
	BY_HOLDER,
	BY_SERVICE,
	BY_COUNT,
};

/* The part of a blame that one grouping tells apart. It has no padding, so it can be a key. */
struct group {
	const struct trace_process *process; /* NULL unless the label needs it */
	const struct trace_service *service; /* the same */
	const char *region;		     /* or by holder, what stands for a heap */
	uint32_t stack;			     /* filters judge it under any grouping, shown or not */
	uint32_t tid;
};

struct grouping_definition {
	const char *name;    /* as on the command line */
	const char *heading; /* of a table's column */
	unsigned fields;     /* enum blame_field */
	bool is_per_process, is_per_service;
	bool shows_comm; /* in a table, before the label */
	/* What stands in the stack's place; NULL where stacks are shown. Untrusted; free it. */
	char *(*label)(const struct trace *trace, const struct group *group);
};

extern const struct grouping_definition groupings[BY_COUNT];

static inline bool grouping_shows_stacks(enum grouping by)
{
	return !groupings[by].label;
}

/* Without `keeps_stack`, stacks that the grouping does not show fall into one group. */
struct group group_of(enum grouping by, const struct trace_process *process,
		      const struct trace_service *service, const struct blame *blame,
		      bool keeps_stack);
/* The label below the group's stack, or in its place; NULL for none. Untrusted; free it. */
char *group_leaf(const struct trace *trace, enum grouping by, const struct group *group);
