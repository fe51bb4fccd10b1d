#include "query/stacks/scripts.h"

#include <string.h>

#include "query/stacks/roles.h"

static const struct script_language *const languages[] = {&python_scripts, NULL};

const struct script_language *language_of_code(const char *module, const char *name)
{
	const struct script_language *const *each = languages;

	while (*each && !(*module ? *module == '[' && g_str_equal(module, (*each)->module)
				  : g_str_has_prefix(name, (*each)->stub_prefix)))
		each++;
	return *each;
}

const struct script_language *language_of_label(const char *label)
{
	const struct script_language *const *each = languages;

	while (*each && !g_str_equal(label, (*each)->unread_label) &&
	       !g_str_equal(label, (*each)->deeper_label))
		each++;
	return *each;
}

const struct script_language *language_named(const char *name)
{
	const struct script_language *const *each = languages;

	while (*each && (*name != *(*each)->name || !g_str_has_prefix(name, (*each)->name)))
		each++;
	return *each;
}

const struct script_language *frames_language(const GArray *frames)
{
	for (guint i = frames->len; i--;)
		if (g_array_index(frames, struct frame, i).language)
			return g_array_index(frames, struct frame, i).language;
	return NULL;
}

const char *frame_start_label(const struct trace *trace, const struct frame *frame)
{
	const struct script_language *language =
		language_named(frame_module(trace, frame).interpreter);

	return language && g_strv_contains(language->start_functions, frame->name)
		       ? language->start_label
		       : NULL;
}

/* A stub comes before the interpreter's loop, and the function that the recorder read after it. */
static void join_stubs(GArray *array)
{
	struct frame *frames = (struct frame *)array->data, *stub = NULL;
	guint kept = 0;

	for (guint i = 0; i < array->len; i++) {
		struct frame frame = frames[i];

		if (stub && frame.language == stub->language && !frame.is_stub &&
		    g_str_equal(frame.name, stub->name + strlen(stub->language->stub_prefix))) {
			frame.name = stub->name;
			frame.is_stub = true;
			*stub = frame;
			stub = NULL;
			continue;
		}
		if (frame.language)
			stub = frame.is_stub ? &frames[kept] : NULL;
		frames[kept++] = frame;
	}
	g_array_set_size(array, kept);
}

/*
 * In a program that has the interpreter linked in, only names and source files tell the two apart.
 * What the interpreter calls is taken for its own if it has no name, or no line where the program
 * has them.
 */
static void find_interpreter(const struct trace *trace, const struct script_language *language,
			     struct frame *frames, guint count)
{
	const char *module = "", *known_file = "", *with_lines = NULL;
	bool is_whole = false, is_part = false, is_inside = false;

	for (struct frame *frame = frames; frame < frames + count; frame++) {
		if (frame->kind != FRAME_NATIVE)
			continue;
		if (frame->module != module) {
			module = frame->module;
			is_whole = !g_strcmp0(frame_interpreter(frame), language->name);
			is_part =
				language_named(frame_module(trace, frame).interpreter) == language;
		}
		is_inside =
			is_whole || (is_part && (language->is_interpreter_code(frame, known_file) ||
						 (is_inside && !*frame->file &&
						  (!frame->has_symbol || with_lines == module))));
		if (is_inside && *frame->file)
			known_file = frame->file;
		if (is_inside)
			frame->origin = ORIGIN_INTERPRETER;
		else if (is_part && *frame->file)
			with_lines = module;
	}
}

/* Where only the C library calls the interpreter, its frames are part of the way in. */
static void add_entry(struct frame *frames)
{
	struct frame *frame = frames;

	while (!frame->language && frame_role(frame) <= ROLE_RUNTIME)
		frame++;
	if (!frame->language)
		return;
	for (; frames < frame; frames++)
		if (frames->kind == FRAME_NATIVE)
			frames->origin = ORIGIN_INTERPRETER;
}

void scripts_annotate(const struct trace *trace, GArray *array)
{
	const struct script_language *language = frames_language(array);
	struct frame *frames = (struct frame *)array->data;

	join_stubs(array);
	find_interpreter(trace, language, frames, array->len);
	add_entry(frames);
	language->set_origins(frames, array->len);
}

/* The innermost native function of a program that embeds the interpreter; or NULL. */
static const struct frame *find_host(const struct frame *frames)
{
	const struct frame *host = NULL;

	for (; !frames->language; frames++)
		if (frames->has_symbol && frame_role(frames) == ROLE_PROGRAM)
			host = frames;
	return host;
}

guint scripts_call_site(const GArray *array)
{
	const struct frame *frames = (const struct frame *)array->data, *best = NULL, *host;

	for (const struct frame *frame = frames + array->len; frame-- > frames;) {
		if (!frame->language)
			continue;
		/* The user's frame may be among those that are missing. */
		if (frame->kind == FRAME_LABEL || (frame->origin == ORIGIN_OWN && !frame->is_part))
			return frame - frames;
		if (!best || frame->origin > best->origin ||
		    (best->is_part && frame->origin == best->origin))
			best = frame;
	}
	host = find_host(frames);
	/* A server such as uWSGI is a host too, but hardly one with source lines. */
	if (host && best && best->origin < (*host->file ? ORIGIN_OWN : ORIGIN_PACKAGE))
		best = host;
	return best ? best - frames : 0;
}
