/* The table of a heap's types and sizes. */
#pragma once

#include "query/census/callers.h"
#include "query/census/contents.h"
#include "report/encode/json.h"

/* How many rows to show: `top` if that is not 0, or else up to `usual` that are worth it. */
unsigned census_row_count(const struct heap_contents *contents, unsigned top, unsigned usual);

/* The first `most` rows, and one for the rest; each cut to `width`. `callers` may be NULL. */
void census_table_append(GString *out, const struct heap_contents *contents,
			 const struct heap_callers *callers, unsigned most, unsigned width);
/* The same cells for the page, as an array of arrays. The first has the headings. */
void census_table_write(struct json *json, const char *key, const struct heap_contents *contents,
			unsigned most);
