#include "trace/merged.h"

#include "trace/state.h"

struct trace *merged_create(void)
{
	return trace_follow(-1, "");
}

static uint32_t add_entry(GArray *table, const void *entry)
{
	return g_array_append_vals(table, entry, 1)->len - 1;
}

uint32_t merged_add_string(struct trace *merged, const char *text)
{
	return add_entry(merged->strings, (const void *)&text);
}

uint32_t merged_add_module(struct trace *merged, struct trace_module module)
{
	return add_entry(merged->modules, &module);
}

uint32_t merged_add_location(struct trace *merged, struct trace_location location)
{
	void *lines = g_memdup2(location.lines, location.line_count * sizeof(*location.lines));

	g_ptr_array_add(merged->allocations, lines);
	location.lines = lines;
	return add_entry(merged->locations, &location);
}

uint32_t merged_add_stack(struct trace *merged, struct trace_stack stack, enum cut_cause cut)
{
	return add_entry(merged->stacks, &(struct stack_entry){stack, .cut = cut});
}

void merged_note_allocation(struct trace *merged, uint32_t stack)
{
	g_array_index(merged->stacks, struct stack_entry, stack).allocates = true;
}
