/* What the tracer needs of the machine. Each error says how to mend it. */
#pragma once

#include "capture/errors.h"

bool require_privileges(GError **error);
bool require_btf(GError **error);
bool require_no_lockdown(GError **error);
bool require_stack(GError **error);

/* Calls `report` for each tracepoint that the tracer uses. False if one is missing. */
bool require_hooks(void (*report)(const char *name, bool present), GError **error);
