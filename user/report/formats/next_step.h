/* The command that a text report ends with. */
#pragma once

#include "query/findings.h"

/* Appends what there is to learn next, and on the last line the command for it. */
void next_step_append(GString *out, const struct report *report, const struct findings *findings);
