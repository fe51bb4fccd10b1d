#include "query/stacks/frames.h"

#include <string.h>

#include "text/escape.h"

/* Beyond this a stack is cut, which only inlined calls can bring about. */
#define FRAMES_MAX 4096

/* How likely a frame is to be code that the reader can change. */
enum rank { RANK_LABEL, RANK_ENTRY, RANK_PRIMITIVE, RANK_RUNTIME, RANK_NAMELESS, RANK_OWN };

static const char *const runtime_modules[] = {
	"libc.so",     "libc-",	    "libc.musl", "ld-",	     "libpthread",  "libm.so",
	"libdl",       "libstdc++", "libc++",	 "libgcc_s", "libjemalloc", "libtcmalloc",
	"libmimalloc", "libasan",   "libstd-",	 "[vdso]",   NULL,
};

/* The same code where it is linked statically or inlined from a header. */
static const char *const runtime_prefixes[] = {
	"std::",    "__gnu_cxx::", "core::",   "alloc::",    "<std::",	     "<core::",
	"<alloc::", "hashbrown::", "runtime.", "tcmalloc::", "operator new", "operator delete",
	"__libc_",  "__GI_",	   "__rust_",  "__rdl_",     "_int_",	     "_dl_",
	"_IO_",	    "sysmalloc",   "je_",      "mi_",	     "_mi_",	     NULL,
};

/* The code that V8 and HotSpot generate for themselves. */
static const char *const engine_prefixes[] = {"Builtin:", "BytecodeHandler:", "Stub", "Interpreter",
					      NULL};

/* What faults and maps on behalf of any code. */
static const char *const primitive_prefixes[] = {"__mem", "__str", NULL};
static const char *const primitives[] = {
	"malloc", "calloc", "realloc", "free",	 "memset",  "memcpy",  "memmove",
	"strcpy", "strdup", "mmap",    "munmap", "madvise", "syscall", NULL,
};

static const char *const entry_functions[] = {"_start",
					      "__libc_start_main",
					      "__libc_start_call_main",
					      "start_thread",
					      "clone",
					      "clone3",
					      "__clone",
					      "__clone3",
					      NULL};

/* Under `-X perf`, CPython has a piece of machine code stand for each Python function. */
static enum frame_kind kind_of_code(const char *module, const char *function)
{
	if (*module)
		return FRAME_NATIVE;
	return g_str_has_prefix(function, "py::") ? FRAME_INTERPRETED : FRAME_JIT;
}

/* A name such as leak_malloc may be the culprit's own, so a long one needs more evidence. */
static bool is_wrapper(const struct frame *frame, bool has_many_callers)
{
	g_autofree char *name = g_ascii_strdown(frame->name, (gssize)strcspn(frame->name, "<("));
	const char *scope = strrchr(name, ':');
	const char *own = scope ? scope + 1 : name;

	return (strstr(own, "alloc") || strstr(own, "strdup") || strstr(own, "memdup")) &&
	       (has_many_callers || frame->inlined || strlen(own) <= strlen("g_malloc"));
}

/* Leaf first. */
static void add_frames(GArray *frames, const struct trace *trace, struct trace_stack node,
		       bool of_block)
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
				      .has_symbol = location.has_symbol};

		frame.is_wrapper = of_block && is_wrapper(&frame, location.has_many_callers);
		g_array_append_val(frames, frame);
	}
}

GArray *frames_of(const struct trace *trace, uint32_t stack, const char *leaf)
{
	GArray *frames = g_array_sized_new(FALSE, FALSE, sizeof(struct frame), 24);
	bool is_above = is_first_touch_label(leaf), of_block = trace_stack_allocates(trace, stack);
	struct frame *first, *last;

	if (leaf && !is_above)
		g_array_append_vals(frames, (struct frame[]){label_frame(leaf)}, 1);
	else if (!stack)
		stack = STACK_UNATTRIBUTED;
	while (stack) {
		struct trace_stack node = trace_stack(trace, stack);

		add_frames(frames, trace, node, of_block);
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

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (**prefixes == *text && g_str_has_prefix(text, *prefixes))
			return true;
	return false;
}

static enum rank rank_of(const struct frame *frame)
{
	bool is_runtime;

	if (frame->kind == FRAME_LABEL)
		return RANK_LABEL;
	if (g_strv_contains(entry_functions, frame->name))
		return RANK_ENTRY;
	if (frame->is_wrapper || g_strv_contains(primitives, frame->name) ||
	    starts_with_any(frame->name, primitive_prefixes))
		return RANK_PRIMITIVE;
	is_runtime = starts_with_any(base_name(frame->module), runtime_modules) ||
		     starts_with_any(frame->name, runtime_prefixes) ||
		     g_str_has_prefix(frame->file, "/usr/include/") ||
		     g_str_has_prefix(frame->file, "/rustc/");
	if (is_runtime)
		return RANK_RUNTIME;
	return frame->has_symbol ? RANK_OWN : RANK_NAMELESS;
}

bool frame_is_own(const struct frame *frame)
{
	return rank_of(frame) == RANK_OWN;
}

bool frame_is_nameless(const struct frame *frame)
{
	return rank_of(frame) == RANK_NAMELESS;
}

static bool is_named_by_runtime(const struct frame *frame)
{
	return frame->kind >= FRAME_JIT && frame->has_symbol && *frame->name != '[' &&
	       !starts_with_any(frame->name, engine_prefixes);
}

guint frames_call_site(const GArray *frames)
{
	enum rank best_rank = RANK_LABEL;
	guint best = frames->len - 1;

	/* Where a runtime names its code, the native frames below are the engine's. */
	for (guint i = frames->len; i--;)
		if (is_named_by_runtime(&g_array_index(frames, struct frame, i)))
			return i;
	for (guint i = frames->len; i-- && best_rank < RANK_OWN;) {
		enum rank rank = rank_of(&g_array_index(frames, struct frame, i));

		if (rank > best_rank) {
			best_rank = rank;
			best = i;
		}
	}
	return best;
}

char *frame_source(const struct frame *frame)
{
	if (*frame->file && frame->line)
		return g_strdup_printf("%s:%u", base_name(frame->file), frame->line);
	if (*frame->file)
		return g_strdup(base_name(frame->file));
	return g_strdup(frame->has_symbol ? base_name(frame->module) : "");
}

void frame_describe(GString *out, const struct frame *frame)
{
	g_autofree char *source = frame_source(frame);

	append_plain(out, frame->name);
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
