/* A census in JSON, as docs/census.md lists its fields. */
#pragma once

#include "query/census/callers.h"
#include "query/census/processes.h"
#include "report/encode/json.h"

/* Into the object that is open. `callers` may be NULL, and `top` 0 for all groups. */
void census_write_json(struct json *json, const struct heap_contents *contents,
		       const struct heap_callers *callers, unsigned top);
/* The array `censuses`, of a report's `heap`. */
void censuses_write_json(struct json *json, const GArray *heaps, unsigned top);
