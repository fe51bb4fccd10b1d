/* Where a command's output goes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct output Output;

/*
 * NULL or "-" is stdout. A file appears whole at output_commit() or not at all, and no other user's
 * symlink is followed: one at the path's end is replaced, and one on the way is an error.
 */
struct output *output_open(const char *path, GError **error);
/* Discards a file that was not committed. */
void output_destroy(struct output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_destroy)

FILE *output_stream(const struct output *output);
/* Reports any write that failed. */
bool output_commit(struct output *output, GError **error);
