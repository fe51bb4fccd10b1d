/* A census in text: all that `rssblame heap` prints, and its part of a report. */
#pragma once

#include <stdio.h>

#include "query/census/callers.h"
#include "query/census/contents.h"
#include "report/services/text.h"

struct heap_answer {
	uint32_t pid;
	const char *comm;
	const struct heap_contents *contents;
	const struct heap_callers *callers; /* may be NULL */
	unsigned top;			    /* 0 for the format's own default */
};

void heap_answer_write_text(const struct heap_answer *answer, FILE *out);

/* Nothing unless the report shows one. */
void census_append_text(GString *out, const struct report *report, struct text_size size);
