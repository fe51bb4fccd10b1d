/*
 * Every new file that rssblame writes, and the one rule for them. A report never replaces a trace.
 * A trace replaces only traces, and none that is being recorded. Neither replaces an input. A file
 * takes its name whole or not at all. No other user's symbolic link is followed. "-" is stdout.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct output Output;

/*
 * For a report; NULL is stdout too. `inputs` ends in NULL and starts with the trace, whose mode and
 * owner the report gets. Another trace among them narrows that mode.
 */
struct output *output_open_report(const char *path, const char *const *inputs, GError **error);
/* For a recording. No other recording takes the file until the output is destroyed. */
struct output *output_open_trace(const char *path, GError **error);
/* Leaves the folder as it was, unless the output was committed. */
void output_destroy(struct output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_destroy)

/* For a process that ends at once: leaves no part of a report behind. Safe in a signal handler. */
void output_remove_unfinished(void);

FILE *output_stream(const struct output *output);
/* Where the file is, or NULL for a stream such as a pipe or /dev/null. */
const char *output_file(const struct output *output);

/* Gives a trace its name for now, while the recording can still fail to begin. */
bool output_publish(struct output *output, GError **error);
/* Gives the file its name for good. An earlier trace becomes NAME.old. Reports a failed write. */
bool output_commit(struct output *output, GError **error);
/* After a recording to a file: follows a trace that was moved, and puts a deleted one back. */
bool output_verify(struct output *output, GError **error);
