/* A census in text: all that `rssblame heap` prints, and its part of a report. */
#pragma once

#include <stdio.h>

#include "report/census/answer.h"
#include "report/services/text.h"

void heap_answer_write_text(const struct heap_answer *answer, FILE *out);

/* Nothing unless the report shows one. */
void census_append_text(GString *out, const struct report *report, struct text_size size);
