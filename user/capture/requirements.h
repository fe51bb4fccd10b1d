/* What the tracer needs of the machine. Each error says how to fix it. */
#pragma once

#include "capture/errors.h"

bool require_privileges(GError **error);
bool require_btf(GError **error);
bool require_no_lockdown(GError **error);
bool require_stack(GError **error);
bool require_tracepoints(const GPtrArray *names, void (*report)(const char *name, bool present),
			 GError **error);
