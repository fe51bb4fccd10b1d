#include "query/compare/gallery.h"

#include "containers/interner.h"
#include "trace/collage.h"
#include "trace/layout.h"

/* A frame's part of a location. Keys go by the addresses of texts. */
struct line_key {
	const char *name, *file, *module;
	const struct trace *trace;
	uint32_t location, line;
	uint32_t outer; /* one more than the id of the line that it is inlined into; or 0 */
	uint32_t has_symbol;
};

/* Each table's values are ids in the collage, and 0 until those are made. */
struct gallery {
	struct trace *collage;
	struct interner *labels, *modules, *lines, *stacks;
};

struct gallery *gallery_create(struct trace *collage)
{
	struct gallery gallery = {
		.collage = collage,
		.labels = interner_create(0, sizeof(uint32_t)),
		.modules = interner_create(sizeof(struct trace_module), sizeof(uint32_t)),
		.lines = interner_create(sizeof(struct line_key), sizeof(uint32_t)),
		.stacks = interner_create(sizeof(struct trace_stack), sizeof(uint32_t)),
	};

	return g_memdup2(&gallery, sizeof(gallery));
}

void gallery_destroy(struct gallery *gallery)
{
	if (!gallery)
		return;
	interner_destroy(gallery->labels);
	interner_destroy(gallery->modules);
	interner_destroy(gallery->lines);
	interner_destroy(gallery->stacks);
	g_free(gallery);
}

static uint32_t label_of(struct gallery *gallery, const char *text)
{
	uint32_t *id = interner_get(gallery->labels, text, NULL);

	if (!*id)
		*id = collage_add_string(gallery->collage, text);
	return *id;
}

static uint32_t module_of(struct gallery *gallery, const struct trace *trace,
			  const struct frame *frame)
{
	struct trace_module module = frame_module(trace, frame);
	uint32_t *id;

	if (frame->kind == FRAME_NATIVE || frame->is_stub)
		module.path = frame->module;
	id = interner_get(gallery->modules, &module, NULL);
	if (!*id)
		*id = collage_add_module(gallery->collage, module);
	return *id;
}

/* Of a frame and those that are inlined into it. */
static uint32_t location_of(struct gallery *gallery, const struct trace *trace,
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

		outer = interner_add(gallery->lines, &key, NULL) + 1;
		lines[count - 1 - i] = (struct trace_line){frame->name, frame->file, frame->line};
	}
	id = interner_value(gallery->lines, outer - 1);
	if (*id)
		return *id;
	location.module = module_of(gallery, trace, frames);
	location.lines = lines;
	location.line_count = count;
	location.has_symbol = frames->has_symbol;
	return *id = collage_add_location(gallery->collage, location);
}

static uint32_t stack_below(struct gallery *gallery, uint32_t parent, const struct trace *trace,
			    const struct frame *frames, guint count)
{
	struct trace_stack node = {.parent = parent};
	uint32_t *id;

	if (frames->stack < STACK_FIRST_FREE)
		return frames->stack;
	if (frames->kind == FRAME_LABEL)
		node.label = label_of(gallery, frames->name);
	else
		node.location = location_of(gallery, trace, frames, count);
	id = interner_get(gallery->stacks, &node, NULL);
	if (!*id)
		*id = collage_add_stack(gallery->collage, node,
					trace_stack_cut(trace, frames->stack));
	return *id;
}

uint32_t gallery_add(struct gallery *gallery, const struct portrait *portrait)
{
	const GArray *array = portrait->frames;
	uint32_t stack = STACK_NONE;

	for (guint i = 0, count; array && i < array->len; i += count) {
		const struct frame *frames = &g_array_index(array, struct frame, i);

		for (count = 1; i + count < array->len && frames[count].inlined &&
				frames[count].stack == frames->stack;)
			count++;
		stack = stack_below(gallery, stack, portrait->trace, frames, count);
	}
	if (trace_stack_allocates(portrait->trace, portrait->row.stack))
		collage_note_allocation(gallery->collage, stack);
	return stack;
}
