/* What people are told of a comparison, in text and above its flame graph. */
#pragma once

#include "query/compare/comparison.h"

/* The first line: "Resident at peak: +2.0 MiB (+10.0%), from ...". Untrusted; free it. */
char *comparison_heading(const struct comparison *comparison);
/* Sentences on what was compared, and how it was counted. Untrusted; the caller frees them. */
GPtrArray *comparison_remarks(const struct comparison *comparison);
