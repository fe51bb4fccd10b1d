#include "query/census/callers.h"

#include "containers/interner.h"

static int busier_first(const void *left, const void *right)
{
	const struct caller *a = left, *b = right;

	return (a->calls < b->calls) - (a->calls > b->calls);
}

GArray *callers_find(struct trace *trace, GError **error)
{
	g_autoptr(Interner) places = interner_create(2 * sizeof(uint64_t), 0);
	g_autoptr(GArray) callers = g_array_new(FALSE, FALSE, sizeof(struct caller));
	struct trace_cursor *cursor = trace_cursor_create(trace);
	const struct change *change;

	while ((change = trace_cursor_next(cursor, error))) {
		struct caller caller = {(int64_t)change->block.size, change->stack, 0};
		uint32_t place;

		if (change->type != CHANGE_BLOCK || change->block.address)
			continue;
		place = interner_add(places, (uint64_t[]){change->block.size, change->stack}, NULL);
		if (place == callers->len)
			g_array_append_val(callers, caller);
		g_array_index(callers, struct caller, place).calls++;
	}
	trace_cursor_destroy(cursor);
	g_array_sort(callers, busier_first);
	return *error ? NULL : g_steal_pointer(&callers);
}

bool callers_cover(const struct heap_callers *callers, int64_t block_size)
{
	for (guint i = 0; callers && i < callers->sizes->len; i++)
		if (g_array_index(callers->sizes, int64_t, i) == block_size)
			return true;
	return false;
}
