/* The command that a report suggests. It shows something that the report does not. */
#pragma once

#include "query/report.h"

/* `shows_resident`: a report of growth has also listed what was resident at its end. */
void next_step_append(GString *out, const struct report *report, bool shows_resident);
