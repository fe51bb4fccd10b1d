/* The one limit on what a trace may cost: a small crafted file can describe hours of work. */
#pragma once

/*
 * From here on, the process ends with a message and EXIT_FAILURE once it has used more CPU time or
 * memory than the records read so far can need.
 */
void work_limit_start(const char *path);
