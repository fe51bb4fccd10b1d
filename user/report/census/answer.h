/* What `rssblame heap` has found, for the writer of each format. */
#pragma once

#include "query/census/callers.h"
#include "query/census/contents.h"

struct heap_answer {
	uint32_t pid;
	const char *comm;
	const struct heap_contents *contents;
	const struct heap_callers *callers; /* may be NULL */
	unsigned top;			    /* 0 for the format's own default */
};
