/* What was traced and how it ended, in words. */
#pragma once

#include "trace/reader.h"

/* "python3 app.py", "PID 1234", "every process". Untrusted; the caller frees it. */
char *target_describe(enum target_kind kind, const char *text);
/*
 * A command line as a shell takes it, with every word quoted that needs it. It is divided by
 * `lengths` as far as those fit, and then at its spaces. The caller frees it.
 */
char *command_for_shell(const char *command, const char *lengths);
/* "exit 0", "SIGKILL", "running". The caller frees it. */
char *fate_text(const struct trace_process *process);
/* Whether it has exited, and the trace knows how. */
bool process_has_status(const struct trace_process *process);
