/* A result's rows merged by the program's own call site, for people to read. */
#pragma once

#include "report/query/query.h"

/* The strings are untrusted. */
struct call_site {
	char *name, *place; /* see frame_place() */
	bool has_owner;	    /* false for [exec], [before tracing] and the like */
	int64_t bytes, before;
	/* Of the row with the most bytes: what the site called, such as memset; or NULL. */
	const char *callee;
	const char *callers[2]; /* likewise, of the largest rows; NULL if there are fewer */
	bool has_more_callers;
};

/* Of struct call_site, the largest change first, and without those of 0 bytes. Free it. */
GPtrArray *call_sites_of(const struct trace *trace, const struct result *result, enum grouping by);

/* Appends "name (file.c:12) via memset, from main", or as much of it as fits. */
void call_site_append(GString *out, const struct call_site *site, unsigned columns);
