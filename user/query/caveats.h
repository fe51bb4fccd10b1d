/* What a reader of any output must know about the data behind it. */
#pragma once

#include "query/query.h"

/*
 * Sentences on damage, incompleteness, gaps and losses and, given a result, on guessed bytes. Empty
 * when all is well. They hold no untrusted text. The caller frees the array.
 */
GPtrArray *caveats_of(const struct trace *trace, const struct result *result);
