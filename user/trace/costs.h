/* What names cost, in the steps of trace_limits. One long name can be used any number of times. */
#pragma once

#include <stdint.h>

/* To escape and write something takes so many times longer than to look at it. */
#define WRITING_WEIGHT 4

/* What it costs to look at a text, which may be NULL. Most names are too short to count. */
uint64_t text_steps(const char *text);
