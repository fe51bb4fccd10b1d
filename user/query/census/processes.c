#include "query/census/processes.h"

#include "text/units.h"

/* The last census comes after the recording, and belongs to a window that ends so near to that. */
#define MARGIN (NS_PER_SECOND / 2)

struct window {
	uint64_t from, to;
};

static int by_space_and_time(const void *left, const void *right)
{
	const struct census *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->space != b->space)
		return a->space < b->space ? -1 : 1;
	return (a->time > b->time) - (a->time < b->time);
}

static const struct trace_identity *identity_at(const struct trace *trace,
						const struct census *census)
{
	const struct trace_process *process = trace_process(trace, census->process);
	const struct trace_identity *identity = process ? process->first : NULL;

	while (identity && identity->next && identity->next->first.time <= census->time)
		identity = identity->next;
	return identity;
}

/* `censuses` are those of one space. */
static void add_heap(GArray *heaps, const struct trace *trace, const struct selection *selection,
		     const struct census *const *censuses, guint count, struct window window)
{
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();
	const struct census *nearest = NULL;
	struct process_heap heap = {0};

	for (guint i = 0; i < count; i++) {
		const struct census *census = censuses[i];

		if (*census->refusal)
			continue;
		if (!nearest || census->time <= window.to)
			nearest = census;
		if (census->time < window.from || census->time > window.to)
			continue;
		g_ptr_array_set_size(chosen, (int)MIN(chosen->len, CENSUS_MAX_SERIES - 1));
		g_ptr_array_add(chosen, (void *)census);
	}
	heap.identity = identity_at(trace, nearest ?: censuses[0]);
	if (!heap.identity || !selection_has(selection, heap.identity))
		return;
	if (nearest && !chosen->len)
		g_ptr_array_add(chosen, (void *)nearest);
	heap.contents = nearest ? heap_contents_create(chosen) : NULL;
	heap.refusal = nearest ? "" : censuses[0]->refusal;
	g_array_append_val(heaps, heap);
}

static int64_t weight_of(const struct heap_contents *contents)
{
	if (contents->verdict == TREND_GROWING)
		return heap_grown(contents, HEAP_LIVE);
	return contents->verdict == TREND_FRAGMENTED ? census_figure(contents->last, HEAP_FREE)
						     : census_resident(contents->last);
}

static int most_telling_first(const void *left, const void *right)
{
	const struct heap_contents *a = ((const struct process_heap *)left)->contents;
	const struct heap_contents *b = ((const struct process_heap *)right)->contents;

	if (!a || !b)
		return !a - !b;
	if (MIN(a->verdict, TREND_STEADY) != MIN(b->verdict, TREND_STEADY))
		return a->verdict < b->verdict ? -1 : 1;
	return (weight_of(a) < weight_of(b)) - (weight_of(a) > weight_of(b));
}

static void clear_heap(void *heap)
{
	heap_contents_destroy(((struct process_heap *)heap)->contents);
}

GArray *process_heaps(const struct trace *trace, const struct selection *selection,
		      struct instant from, struct instant to)
{
	g_autoptr(GPtrArray) sorted = g_ptr_array_new();
	GArray *heaps = g_array_new(FALSE, FALSE, sizeof(struct process_heap));
	struct window window = {from.time, to.time};
	const struct census *const *all;

	if (to.time + MARGIN >= trace_summary(trace)->last.time)
		window.to = UINT64_MAX;
	g_array_set_clear_func(heaps, clear_heap);
	g_ptr_array_extend(sorted, (GPtrArray *)trace_censuses(trace), NULL, NULL);
	g_ptr_array_sort(sorted, by_space_and_time);
	all = (const void *)sorted->pdata;
	for (guint first = 0, end = 0; first < sorted->len; first = end) {
		while (end < sorted->len && all[end]->space == all[first]->space)
			end++;
		add_heap(heaps, trace, selection, &all[first], end - first, window);
	}
	g_array_sort(heaps, most_telling_first);
	return heaps;
}

const struct process_heap *process_heap_of(const GArray *heaps, const struct trace_process *process)
{
	for (guint i = 0; heaps && i < heaps->len; i++)
		if (process_heap_at(heaps, i)->identity->process == process)
			return process_heap_at(heaps, i);
	return NULL;
}
