/* The reports that a recording makes by itself. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#include "query/report.h"

/* Prints the default one as text to stderr, and writes it to a file in the format that its name
 * calls for. */
bool report_defaults(const char *trace_path, const char *path, GError **error);

/* Writes the page of a TIME, and shows its report to `summarize` first. It closes the trace. */
bool report_page(struct trace *trace, const struct selection_spec *spec, const char *at, FILE *page,
		 void (*summarize)(const struct report *report), GError **error);
