/* The errors of queries and writers. */
#pragma once

#include <glib.h>

#define REPORT_ERROR report_error_quark()

enum report_error {
	REPORT_ERROR_USAGE, /* wrong whatever the trace holds */
	REPORT_ERROR_FAILED,
};

GQuark report_error_quark(void);
