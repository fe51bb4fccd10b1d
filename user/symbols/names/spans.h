/* A table of address ranges that is filled, sorted once, and then searched. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct code_span {
	uint64_t start, end;
	const void *value;
};

GArray *spans_create(void);
void spans_add(GArray *spans, uint64_t start, uint64_t end, const void *value);
/* Spans with the same start keep their order. */
void spans_sort(GArray *spans);
/* The last span that starts at or below `address`, if it holds it. */
const struct code_span *spans_find(const GArray *spans, uint64_t address);
