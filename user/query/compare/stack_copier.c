#include "query/compare/stack_copier.h"

#include "containers/interner.h"
#include "trace/layout.h"
#include "trace/merged.h"

/* A frame's part of a location. Keys go by the addresses of texts. */
struct line_key {
	const char *name, *file, *module;
	const struct trace *trace;
	uint32_t location, line;
	uint32_t outer; /* one more than the id of the line that it is inlined into; or 0 */
	uint32_t has_symbol;
};

/* Each table's values are ids in the merged trace, and 0 until those are made. */
struct stack_copier {
	struct trace *merged;
	struct interner *labels, *modules, *lines, *stacks;
};

struct stack_copier *stack_copier_create(struct trace *merged)
{
	struct stack_copier copier = {
		.merged = merged,
		.labels = interner_create(0, sizeof(uint32_t)),
		.modules = interner_create(sizeof(struct trace_module), sizeof(uint32_t)),
		.lines = interner_create(sizeof(struct line_key), sizeof(uint32_t)),
		.stacks = interner_create(sizeof(struct trace_stack), sizeof(uint32_t)),
	};

	return g_memdup2(&copier, sizeof(copier));
}

void stack_copier_destroy(struct stack_copier *copier)
{
	if (!copier)
		return;
	interner_destroy(copier->labels);
	interner_destroy(copier->modules);
	interner_destroy(copier->lines);
	interner_destroy(copier->stacks);
	g_free(copier);
}

static uint32_t label_of(struct stack_copier *copier, const char *text)
{
	uint32_t *id = interner_get(copier->labels, text, NULL);

	if (!*id)
		*id = merged_add_string(copier->merged, text);
	return *id;
}

static uint32_t module_of(struct stack_copier *copier, const struct trace *trace,
			  const struct frame *frame)
{
	struct trace_module module = frame_module(trace, frame);
	uint32_t *id;

	if (frame->kind == FRAME_NATIVE || frame->is_stub)
		module.path = frame->module;
	id = interner_get(copier->modules, &module, NULL);
	if (!*id)
		*id = merged_add_module(copier->merged, module);
	return *id;
}

/* Of a frame and those that are inlined into it. */
static uint32_t location_of(struct stack_copier *copier, const struct trace *trace,
			    const struct frame *frames, guint count)
{
	struct trace_location location = trace_location(trace, frames->location);
	struct trace_line lines[LOCATION_MAX_LINES];
	uint32_t outer = 0, *id;

	for (guint i = 0; i < count; i++) {
		const struct frame *frame = &frames[i];
		struct line_key key = {frame->name, frame->file,      frame->module,
				       trace,	    frame->location,  frame->line,
				       outer,	    frame->has_symbol};

		outer = interner_add(copier->lines, &key, NULL) + 1;
		lines[count - 1 - i] = (struct trace_line){frame->name, frame->file, frame->line};
	}
	id = interner_value(copier->lines, outer - 1);
	if (*id)
		return *id;
	location.module = module_of(copier, trace, frames);
	location.lines = lines;
	location.line_count = count;
	location.has_symbol = frames->has_symbol;
	return *id = merged_add_location(copier->merged, location);
}

static uint32_t stack_below(struct stack_copier *copier, uint32_t parent, const struct trace *trace,
			    const struct frame *frames, guint count)
{
	struct trace_stack node = {.parent = parent};
	uint32_t *id;

	if (frames->stack < STACK_FIRST_FREE)
		return frames->stack;
	if (frames->kind == FRAME_LABEL)
		node.label = label_of(copier, frames->name);
	else
		node.location = location_of(copier, trace, frames, count);
	id = interner_get(copier->stacks, &node, NULL);
	if (!*id)
		*id = merged_add_stack(copier->merged, node, trace_stack_cut(trace, frames->stack));
	return *id;
}

uint32_t stack_copier_add(struct stack_copier *copier, const struct shown_stack *shown)
{
	const GArray *array = shown->frames;
	uint32_t stack = STACK_NONE;

	for (guint i = 0, count; array && i < array->len; i += count) {
		const struct frame *frames = &g_array_index(array, struct frame, i);

		for (count = 1; i + count < array->len && frames[count].inlined &&
				frames[count].stack == frames->stack;)
			count++;
		stack = stack_below(copier, stack, shown->trace, frames, count);
	}
	if (trace_stack_allocates(shown->trace, shown->row.stack))
		merged_note_allocation(copier->merged, stack);
	return stack;
}
