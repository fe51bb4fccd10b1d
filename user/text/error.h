/* The errors of queries and writers. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define REPORT_ERROR report_error_quark()

enum report_error {
	REPORT_ERROR_USAGE, /* wrong whatever the trace holds */
	REPORT_ERROR_FAILED,
};

GQuark report_error_quark(void);

/* Each sets the error from a format, and returns false. */
#define report_fail(error, ...) report_set_error(error, REPORT_ERROR_FAILED, __VA_ARGS__)
#define usage_fail(error, ...) report_set_error(error, REPORT_ERROR_USAGE, __VA_ARGS__)
bool report_set_error(GError **error, enum report_error code, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* What an error offers: "Its marks are: @ready, @load." It skips repeats. The caller frees it. */
char *choices_text(const GPtrArray *choices, const char *things);
