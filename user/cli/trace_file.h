/* Creating the file that root records into, in a place that other users may have prepared. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Returns a descriptor, or -1. Whatever is at `path` moves to PATH.old, unless it leads to a device
 * or pipe of our own: that is written to, and `*is_file` is false. No stranger's link is followed.
 */
int trace_file_create(const char *path, bool *is_file, GError **error);
