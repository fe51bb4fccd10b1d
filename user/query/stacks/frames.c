#include "query/stacks/frames.h"

#include <string.h>

#include "query/stacks/scripts.h"
#include "query/stacks/short_name.h"
#include "text/escape.h"

/* Beyond this a stack is cut, which only inlined calls can bring about. */
#define FRAMES_MAX 4096

static struct frame code_frame(const struct trace_line *line, const char *module)
{
	struct frame frame = {line->function,
			      line->file,
			      module,
			      .line = line->line,
			      .kind = *module ? FRAME_NATIVE : FRAME_JIT,
			      .language = language_of_code(module, line->function)};

	if (frame.language) {
		frame.kind = FRAME_INTERPRETED;
		frame.is_stub = !*module;
		frame.module = "";
	}
	return frame;
}

/* Leaf first. */
static void add_frames(GArray *frames, const struct trace *trace, uint32_t stack)
{
	struct trace_stack node = trace_stack(trace, stack);
	struct trace_location location = trace_location(trace, node.location);
	const char *module = trace_module(trace, location.module).path;
	struct frame frame;

	if (!node.location) {
		frame = label_frame(node.label ? trace_string(trace, node.label) : "[unknown]");
		frame.language = language_of_label(frame.name);
		frame.stack = stack;
		g_array_append_val(frames, frame);
		return;
	}
	for (size_t i = 0; i < location.line_count; i++) {
		frame = code_frame(&location.lines[i], module);
		frame.stack = stack;
		frame.location = node.location;
		frame.inlined = i + 1 < location.line_count;
		frame.has_symbol = location.has_symbol;
		frame.has_many_callers = location.has_many_callers;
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
		uint32_t parent = trace_stack(trace, stack).parent;

		add_frames(frames, trace, stack);
		stack = parent && frames->len > FRAMES_MAX ? STACK_TRUNCATED : parent;
	}
	if (is_above)
		g_array_append_vals(frames, (struct frame[]){label_frame(leaf)}, 1);
	first = &g_array_index(frames, struct frame, 0);
	for (last = first + frames->len - 1; first < last; first++, last--) {
		struct frame other = *first;

		*first = *last;
		*last = other;
	}
	if (frames_language(frames))
		scripts_annotate(trace, frames);
	return frames;
}

GArray *frames_shown(const struct trace *trace, uint32_t stack, const char *leaf)
{
	GArray *frames = frames_of(trace, stack, leaf);

	frames_leave_out_interpreter(frames);
	return frames;
}

struct trace_module frame_module(const struct trace *trace, const struct frame *frame)
{
	return trace_module(trace, trace_location(trace, frame->location).module);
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
		const char *function = location.lines[location.line_count - 1].function;

		is_inside[id] =
			is_inside[node.parent] ||
			(test(function) &&
			 !language_of_code(trace_module(trace, location.module).path, function));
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

const char *frame_file_name(const struct frame *frame)
{
	const char *name = base_name(frame->file);

	if (!frame->language || name == frame->file || !g_str_has_prefix(name, "__"))
		return name;
	for (name--; name > frame->file && name[-1] != '/';)
		name--;
	return name;
}

char *frame_title(const struct frame *frame, const char *file)
{
	return frame->language && *file ? g_strdup_printf("%s (%s)", frame->name, file)
					: g_strdup(frame->name);
}

char *frame_label(const struct frame *frame)
{
	return frame->language ? frame_title(frame, frame_file_name(frame))
			       : frame_short_name(frame);
}

char *frame_folded_name(const struct frame *frame)
{
	return frame_title(frame, frame->is_stub ? "" : base_name(frame->file));
}

char *frame_source(const struct frame *frame)
{
	if (*frame->file && frame->line)
		return g_strdup_printf("%s:%u", frame_file_name(frame), frame->line);
	if (*frame->file)
		return g_strdup(frame_file_name(frame));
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
