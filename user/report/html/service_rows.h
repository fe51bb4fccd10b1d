/* The page's table of services, in the words of the text report. */
#pragma once

#include "report/html/process_list.h"

/* Writes "severalServices", "services" and "serviceWindow". */
void service_rows_write(const struct report *report, const struct process_list *processes,
			struct json *json);

/* "from 0 s to 3m00s": what the services' trends are of. The caller frees it. */
char *service_window_text(const struct report *report);
