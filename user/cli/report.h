/* The default report of a trace, for the one-shot form. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Prints it as text to stderr, and writes it to a file in the format that its name calls for. */
bool report_defaults(const char *trace_path, const char *path, GError **error);
