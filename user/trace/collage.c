#include "trace/collage.h"

#include "trace/state.h"

struct trace *collage_create(void)
{
	return trace_follow(-1, "");
}

static uint32_t add_entry(GArray *table, const void *entry)
{
	return g_array_append_vals(table, entry, 1)->len - 1;
}

uint32_t collage_add_string(struct trace *collage, const char *text)
{
	return add_entry(collage->strings, (const void *)&text);
}

uint32_t collage_add_module(struct trace *collage, struct trace_module module)
{
	return add_entry(collage->modules, &module);
}

uint32_t collage_add_location(struct trace *collage, struct trace_location location)
{
	void *lines = g_memdup2(location.lines, location.line_count * sizeof(*location.lines));

	g_ptr_array_add(collage->allocations, lines);
	location.lines = lines;
	return add_entry(collage->locations, &location);
}

uint32_t collage_add_stack(struct trace *collage, struct trace_stack stack, enum cut_cause cut)
{
	return add_entry(collage->stacks, &(struct stack_entry){stack, .cut = cut});
}

void collage_note_allocation(struct trace *collage, uint32_t stack)
{
	g_array_index(collage->stacks, struct stack_entry, stack).allocates = true;
}
