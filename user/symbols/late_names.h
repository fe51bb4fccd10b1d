/* Finds names for a trace that is recorded already, by the build IDs of its files of code. */
#pragma once

#include "trace/reader.h"
#include "trace/writer.h"

/* The strings are untrusted, and live as long as the trace. It counts locations. */
struct late_module {
	struct trace_module module;
	unsigned named, located; /* they got a function; they had one, and got a source line */
	unsigned nameless;	 /* still */
	bool was_found;		 /* some file has its build ID */
	bool had_symbols;	 /* that file was not stripped */
	bool was_rebuilt;	 /* the file at its path has another */
};

typedef struct late_namer LateNamer;

/* Create it before the trace is read, as its sandbox is a copy of this process. */
struct late_namer *late_namer_create(bool debuginfod, GError **error);
void late_namer_destroy(struct late_namer *late);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LateNamer, late_namer_destroy)

/* Also looks in this file, or in all below this folder. */
bool late_namer_search(struct late_namer *late, const char *path, GError **error);

/*
 * Writes the lines that say more than the trace's. Returns a struct late_module for each file that
 * lacked any, in the trace's order. The caller frees the array.
 */
GArray *late_namer_run(struct late_namer *late, const struct trace *trace,
		       struct trace_writer *writer);
