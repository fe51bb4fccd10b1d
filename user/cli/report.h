/* The default report of a trace, for the one-shot form. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Prints it as text to stderr. */
bool report_print_default(const char *trace_path, GError **error);
/* Writes it to a file in a format such as "html", and prints nothing. */
bool report_save_default(const char *trace_path, const char *format, const char *path,
			 GError **error);
