/* Telling a trace from other files. */
#pragma once

#include <stdbool.h>

/* Whether the regular file starts as a trace of any version does. A cut one counts. */
bool file_is_trace(int fd);
