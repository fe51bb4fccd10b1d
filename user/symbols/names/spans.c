#include "symbols/names/spans.h"

GArray *spans_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct code_span));
}

void spans_add(GArray *spans, uint64_t start, uint64_t end, const void *value)
{
	struct code_span span = {start, end, value};

	/* Linkers leave the debug information of discarded code at address 0. */
	if (start && start < end)
		g_array_append_val(spans, span);
}

static int compare_starts(const void *left, const void *right)
{
	const struct code_span *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

void spans_sort(GArray *spans)
{
	g_array_sort(spans, compare_starts);
}

const struct code_span *spans_find(const GArray *spans, uint64_t address)
{
	const struct code_span *found = NULL;

	for (guint low = 0, high = spans->len; low < high;) {
		guint middle = low + (high - low) / 2;
		const struct code_span *span = &g_array_index(spans, struct code_span, middle);

		if (span->start <= address) {
			found = span;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found && address < found->end ? found : NULL;
}
