/* What a reader should know of the names in the leading rows, and how to get better ones. */
#pragma once

#include "query/call_sites.h"

/*
 * Whole sentences in plain text, unwrapped and without repeats; none if the names are good. It
 * judges each struct call_site by its largest stack. The caller frees the array, which owns them.
 */
GPtrArray *name_remarks(const struct trace *trace, const GPtrArray *leaders);
