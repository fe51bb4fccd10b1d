/* --fail-over: whether a report's true figure is within a budget. */
#pragma once

#include "query/report.h"

enum gate_verdict { GATE_PASSED, GATE_OVER, GATE_UNKNOWN };

/* Sets `why`, except for a pass on the plain, exact total. It holds untrusted text. */
enum gate_verdict gate_judge(const struct report *report, int64_t budget, GError **why);
/* The same for the new report's total minus the old one's. It always sets `why`. */
enum gate_verdict gate_judge_difference(const struct report *old, const struct report *new,
					int64_t budget, GError **why);
