#include "query/stacks/frames.h"

#include <string.h>

#include "query/stacks/short_name.h"
#include "text/escape.h"

/* Beyond this a stack is cut, which only inlined calls can bring about. */
#define FRAMES_MAX 4096

/* Under `-X perf`, CPython has a piece of machine code stand for each Python function. */
static enum frame_kind kind_of_code(const char *module, const char *function)
{
	if (*module)
		return FRAME_NATIVE;
	return g_str_has_prefix(function, "py::") ? FRAME_INTERPRETED : FRAME_JIT;
}

/* Leaf first. */
static void add_frames(GArray *frames, const struct trace *trace, struct trace_stack node)
{
	struct trace_location location = trace_location(trace, node.location);
	const char *module = trace_module(trace, location.module).path;

	if (!node.location) {
		g_array_append_vals(
			frames,
			(struct frame[]){label_frame(node.label ? trace_string(trace, node.label)
								: "[unknown]")},
			1);
		return;
	}
	for (size_t i = 0; i < location.line_count; i++) {
		const struct trace_line *line = &location.lines[i];
		struct frame frame = {line->function,
				      line->file,
				      module,
				      kind_of_code(module, line->function),
				      line->line,
				      node.location,
				      i + 1 < location.line_count,
				      .has_symbol = location.has_symbol,
				      .has_many_callers = location.has_many_callers};

		g_array_append_val(frames, frame);
	}
}

GArray *frames_of(const struct trace *trace, uint32_t stack, const char *leaf)
{
	GArray *frames = g_array_sized_new(FALSE, FALSE, sizeof(struct frame), 24);
	bool is_above = is_first_touch_label(leaf);
	struct frame *first, *last;

	if (leaf && !is_above)
		g_array_append_vals(frames, (struct frame[]){label_frame(leaf)}, 1);
	else if (!stack)
		stack = STACK_UNATTRIBUTED;
	while (stack) {
		struct trace_stack node = trace_stack(trace, stack);

		add_frames(frames, trace, node);
		stack = node.parent && frames->len > FRAMES_MAX ? STACK_TRUNCATED : node.parent;
	}
	if (is_above)
		g_array_append_vals(frames, (struct frame[]){label_frame(leaf)}, 1);
	first = &g_array_index(frames, struct frame, 0);
	for (last = first + frames->len - 1; first < last; first++, last--) {
		struct frame other = *first;

		*first = *last;
		*last = other;
	}
	return frames;
}

uint32_t stack_root(const struct trace *trace, uint32_t stack)
{
	while (trace_stack(trace, stack).parent)
		stack = trace_stack(trace, stack).parent;
	return stack;
}

bool stack_is_sampler(const struct trace *trace, uint32_t stack)
{
	uint32_t label = trace_stack(trace, stack).label;

	return label && g_str_equal(trace_string(trace, label), SAMPLER_LABEL);
}

bool *stacks_inside(const struct trace *trace, bool (*test)(const char *function))
{
	bool *is_inside = g_new0(bool, trace_stack_limit(trace));

	for (uint32_t id = STACK_FIRST_FREE; id < trace_stack_limit(trace); id++) {
		struct trace_stack node = trace_stack(trace, id);
		struct trace_location location = trace_location(trace, node.location);

		is_inside[id] = is_inside[node.parent] ||
				test(location.lines[location.line_count - 1].function);
	}
	return is_inside;
}

bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (**prefixes == *text && g_str_has_prefix(text, *prefixes))
			return true;
	return false;
}

char *frame_source(const struct frame *frame)
{
	if (*frame->file && frame->line)
		return g_strdup_printf("%s:%u", base_name(frame->file), frame->line);
	if (*frame->file)
		return g_strdup(base_name(frame->file));
	return g_strdup(frame->has_symbol ? base_name(frame->module) : "");
}

char *frame_short_name(const struct frame *frame)
{
	return frame->kind == FRAME_LABEL ? g_strdup(frame->name) : short_name(frame->name);
}

void frame_describe(GString *out, const struct frame *frame)
{
	g_autofree char *source = frame_source(frame);
	g_autofree char *name = frame_short_name(frame);

	append_plain(out, name);
	if (*source) {
		g_string_append(out, " (");
		append_plain(out, source);
		g_string_append_c(out, ')');
	}
}

const char *region_name(const struct trace *trace, const struct region *region)
{
	if (!region)
		return "[unattributed]";
	if (region->label)
		return trace_string(trace, region->label);
	if (region->file)
		return trace_file(trace, region->file).path;
	if (region->flags & REGION_HEAP)
		return "[heap]";
	return region->flags & REGION_STACK ? "[stack]" : "[anon]";
}

enum page_kind region_kind(const struct region *region)
{
	if (region->flags & REGION_SHMEM)
		return KIND_SHMEM;
	return region->file ? KIND_FILE : KIND_ANON;
}
