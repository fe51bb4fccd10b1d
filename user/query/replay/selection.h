/* Which processes a command looks at: SELECT on the command line. */
#pragma once

#include "trace/reader.h"

/* As typed, or NULL. A process must match all that are given. */
struct selection_spec {
	const char *pids; /* "12,34#2" */
	const char *comm;
	const char *cgroup;
	const char *service;
};

typedef struct selection Selection;

/*
 * Fails if nothing matches, and lists what the trace has. Without a spec, or with an empty one,
 * it takes every process, also those that a followed trace gains later.
 */
struct selection *selection_create(const struct trace *trace, const struct selection_spec *spec,
				   GError **error);
void selection_destroy(struct selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_destroy)

/* A name or a cgroup can select a process for a part of its life, such as after an exec. */
bool selection_has(const struct selection *selection, const struct trace_identity *identity);
/* Whether any part of its life is selected. */
bool selection_has_process(const struct selection *selection, const struct trace_process *process);

/* The events of a type that belong to the selected processes or to none. The caller frees it. */
GPtrArray *selection_events(const struct selection *selection, enum change_type type);
/* The last instant at which a selected process lived: `exit`. */
struct instant selection_exit(const struct selection *selection);
