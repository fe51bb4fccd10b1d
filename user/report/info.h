/* What a trace holds: its target, processes and marks, and how complete it is. */
#pragma once

#include <stdio.h>

#include "report/selection.h"

bool info_write_text(struct trace *trace, const struct selection *selection, FILE *out,
		     GError **error);
bool info_write_json(struct trace *trace, const struct selection *selection, FILE *out,
		     GError **error);

/* "python3 app.py", "PID 1234", "every process". Untrusted; the caller frees it. */
char *target_describe(const struct trace_header *header);
/* "exit 0", "SIGKILL", "running". The caller frees it. */
char *fate_text(const struct trace_process *process);
