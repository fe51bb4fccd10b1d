/* What python.c and python_callee.c share. */
#pragma once

#include "query/stacks/scripts.h"

/* Without the prefix of a perf map's stub. */
const char *python_function(const struct frame *frame);
/* The top-level package or module of a file in a library's folder, interned; or NULL. */
const char *python_package(const char *path);
bool python_is_importer(const struct frame *frame);
const char *python_callee(const struct frame *frames, guint count, guint site);
