/* The pprof encoder's parts, for a profile that is served. */
#pragma once

#include <stdio.h>

#include "query/result.h"

/*
 * A Profile message with `rows` in place of the result's own, as inuse_space. It holds no address.
 * A row may lack its process. The caller frees it.
 */
GString *pprof_encode_served(const struct result *result, const GArray *rows);
bool pprof_compress(const GString *content, FILE *out, GError **error);
