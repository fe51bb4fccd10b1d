/* The one limit on what a trace may cost: a small crafted file can describe hours of work. */
#pragma once

/*
 * From here on, the process ends with a message and EXIT_FAILURE once it has used more CPU time or
 * memory than the records read so far can need.
 */
void work_limit_start(const char *path);
/* For a command that goes on to work which is not the trace's. */
void work_limit_stop(void);
