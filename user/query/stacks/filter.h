/* --focus, --ignore and --suppress: which stacks a report keeps. */
#pragma once

#include "query/stacks/suppressions.h"

struct filter_spec {
	const char *focus, *ignore;	 /* regular expressions, or NULL */
	const char *const *suppressions; /* paths, ending in NULL; or NULL */
};

enum verdict {
	VERDICT_KEPT,
	VERDICT_FILTERED,
	VERDICT_UNJUDGED, /* filtered, but --focus might match the frames or names that it lacks */
	VERDICT_SUPPRESSED,
};

typedef struct stack_filter StackFilter;

struct stack_filter *stack_filter_create(const struct filter_spec *spec, GError **error);
void stack_filter_destroy(struct stack_filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackFilter, stack_filter_destroy)

/* Whether it was given suppression files. It may be NULL. */
bool stack_filter_suppresses(const struct stack_filter *filter);
/* Forgets which blocks have matched, since others use the filter too. It may be NULL. */
void stack_filter_restart_count(struct stack_filter *filter);
/* All zeros without suppression files. It may be NULL. */
struct block_counts stack_filter_count_blocks(const struct stack_filter *filter);

/* Judges frames_of(trace, stack, leaf). A filter serves one trace; a NULL one keeps everything. */
enum verdict stack_filter_judge(struct stack_filter *filter, const struct trace *trace,
				uint32_t stack, const char *leaf);
