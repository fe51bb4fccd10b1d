/* What was traced and how it ended, in words. */
#pragma once

#include "trace/reader.h"

/* "python3 app.py", "PID 1234", "every process". Untrusted; the caller frees it. */
char *target_describe(enum target_kind kind, const char *text);
/* "exit 0", "SIGKILL", "running". The caller frees it. */
char *fate_text(const struct trace_process *process);
/* Whether it has exited, and the trace knows how. */
bool process_has_status(const struct trace_process *process);
