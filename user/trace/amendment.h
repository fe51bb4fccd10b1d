/* Adds names to a finished trace. Its chunks are copied as they are, so nothing can be lost. */
#pragma once

#include "trace/reader.h"
#include "trace/writer.h"

typedef struct amendment Amendment;

/* Keeps the trace, which trace_open() gave. Fails for a pipe and for a damaged trace. */
struct amendment *amendment_create(const struct trace *trace, GError **error);
void amendment_destroy(struct amendment *amendment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Amendment, amendment_destroy)

/* For trace_write_lines(). What it gets waits in memory. */
struct trace_writer *amendment_writer(const struct amendment *amendment);
/* The trace's own file, which stays the trace's. */
int amendment_original(const struct amendment *amendment);
/* False if that has grown since it was read. */
bool amendment_is_current(const struct amendment *amendment);

/* Once: writes the whole trace, which is complete if the original was. False with errno set. */
bool amendment_write(struct amendment *amendment, int fd);
