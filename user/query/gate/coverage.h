/* What keeps a gate from passing, whatever the figure. */
#pragma once

#include "query/report.h"

/* Whether the report's last instant is `end` or `peak`, which depend on how the run went on. */
bool report_follows_run(const struct report *report);

/* Fails with the reason, unless the trace holds the whole run and the report measured some. */
bool check_coverage(const struct report *report, GError **error);
/* Fails if the filters leave no stack of the whole trace. */
bool check_filter(const struct report *report, GError **error);
