#include "query/stacks/suppression.h"

#include <string.h>

#include "query/stacks/scripts.h"

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else /* Fedora */
#include <demangle.h>
#endif

enum pattern_type { PATTERN_ANY_FRAMES, PATTERN_FUNCTION, PATTERN_MODULE, PATTERN_SOURCE };

struct pattern {
	enum pattern_type type;
	char *text;
	GPatternSpec *glob;
	char *bare_name; /* PATTERN_FUNCTION, if it has no scope */
	guint64 line;	 /* PATTERN_SOURCE; 0 for any */
};

static const char *const allocators[] = {
	"malloc",	  "calloc",
	"realloc",	  "reallocarray",
	"memalign",	  "posix_memalign",
	"aligned_alloc",  "valloc",
	"pvalloc",	  "operator new",
	"operator new[]", "__builtin_new",
	"builtin_new",	  "__builtin_vec_new",
	"_mid_memalign",  NULL,
};

bool is_allocator(const char *name)
{
	static const char *const prefixes[] = {"__libc_", "tc_", "je_", "mi_"};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(name, prefixes[i]))
			return g_strv_contains(allocators, name + strlen(prefixes[i]));
	return g_strv_contains(allocators, name);
}

static void clear_pattern(void *entry)
{
	struct pattern *pattern = entry;

	g_free(pattern->text);
	g_free(pattern->bare_name);
	g_clear_pointer(&pattern->glob, g_pattern_spec_free);
}

struct suppression *suppression_create(void)
{
	struct suppression *block = g_new0(struct suppression, 1);

	block->patterns = g_array_new(FALSE, FALSE, sizeof(struct pattern));
	g_array_set_clear_func(block->patterns, clear_pattern);
	return block;
}

void suppression_destroy(struct suppression *block)
{
	g_array_unref(block->patterns);
	g_free(block);
}

/* A trace has no symbol versions, and no suffixes of the compiler's copies. */
static void cut_suffixes(char *name)
{
	static const char *const suffixes[] = {"@",	".constprop", ".isra", ".part",
					       ".cold", ".lto_priv",  ".llvm"};

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		char *suffix = strstr(name, suffixes[i]);

		if (suffix && suffix > name &&
		    (!i || !g_ascii_isalpha(suffix[strlen(suffixes[i])])))
			*suffix = '\0';
	}
}

/* Valgrind writes mangled names, often cut short with a "*", and a trace holds plain ones. */
static char *function_text(char *text)
{
	g_autofree char *closed = NULL, *glob = NULL;
	bool is_cut;
	char *plain;

	cut_suffixes(text);
	is_cut = g_str_has_suffix(text, "*");
	text[strlen(text) - is_cut] = '\0';
	closed = g_strconcat(text, "E", NULL);
	plain = cplus_demangle(text, DMGL_AUTO | DMGL_ANSI);
	if (!plain && is_cut)
		plain = cplus_demangle(closed, DMGL_AUTO | DMGL_ANSI);
	for (char *tag, *end; plain && (tag = strstr(plain, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end + 1) + 1);
	glob = g_strconcat(plain ? plain : text, is_cut ? "*" : "", NULL);
	free(plain);
	return g_utf8_make_valid(glob, -1);
}

/* Without scopes and template arguments, which is how Valgrind names an inlined function. */
static char *bare_name(const char *name)
{
	GString *bare = g_string_new(NULL);

	for (int depth = 0; *name; name++) {
		depth += *name == '<';
		if (!depth && *name == ':')
			g_string_truncate(bare, 0);
		else if (!depth)
			g_string_append_c(bare, *name);
		depth -= depth && *name == '>';
	}
	return g_string_free(bare, FALSE);
}

static bool names_allocator(const struct pattern *pattern)
{
	if (pattern->type != PATTERN_FUNCTION)
		return pattern->text && (strstr(pattern->text, "vgpreload") ||
					 strstr(pattern->text, "vg_replace_malloc"));
	/* "*alloc" and "_Zn*" do, but "*" stands for any one frame. */
	if (!pattern->text[strspn(pattern->text, "*?")])
		return false;
	for (const char *const *name = allocators; *name; name++)
		if (g_pattern_spec_match_string(pattern->glob, *name))
			return true;
	return is_allocator(pattern->text) || g_str_has_prefix(pattern->text, "_Zn");
}

static bool parse_pattern(char *line, struct pattern *pattern)
{
	char *value = strchr(line, ':'), *number = strrchr(line, ':');

	*pattern = (struct pattern){.type = PATTERN_ANY_FRAMES};
	if (!strcmp(line, "..."))
		return true;
	if (!g_ascii_strncasecmp(line, "fun:", 4))
		pattern->type = PATTERN_FUNCTION;
	else if (!g_ascii_strncasecmp(line, "obj:", 4))
		pattern->type = PATTERN_MODULE;
	else if (!g_ascii_strncasecmp(line, "src:", 4))
		pattern->type = PATTERN_SOURCE;
	else
		return false;
	if (pattern->type == PATTERN_SOURCE && number != value &&
	    g_ascii_string_to_unsigned(number + 1, 10, 1, G_MAXUINT32, &pattern->line, NULL))
		*number = '\0';
	value = g_strchug(value + 1);
	if (pattern->type == PATTERN_FUNCTION && strcspn(value, ":") >= strcspn(value, "<"))
		pattern->bare_name = bare_name(value);
	pattern->text = pattern->type == PATTERN_FUNCTION ? function_text(value) : g_strdup(value);
	pattern->glob = g_pattern_spec_new(pattern->text);
	return true;
}

bool suppression_add_line(struct suppression *block, char *line)
{
	struct pattern pattern;

	if (!parse_pattern(line, &pattern))
		return false;
	if (block->allocator_frames == block->patterns->len && names_allocator(&pattern))
		block->allocator_frames++;
	g_array_append_val(block->patterns, pattern);
	return true;
}

static bool glob_matches(GPatternSpec *glob, const char *text)
{
	g_autofree char *valid =
		g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);

	return g_pattern_spec_match_string(glob, valid ? valid : text);
}

static bool path_matches(GPatternSpec *glob, const char *path)
{
	return glob_matches(glob, path) || glob_matches(glob, base_name(path));
}

static bool function_matches(const struct pattern *pattern, const struct frame *frame)
{
	g_autofree char *bare = NULL;

	if (glob_matches(pattern->glob, frame->name))
		return true;
	if (frame->kind == FRAME_INTERPRETED) {
		g_autofree char *folded = frame_folded_name(frame);

		return glob_matches(pattern->glob, folded);
	}
	if (!strcmp(pattern->text, "(below main)"))
		return g_str_has_prefix(frame->name, "__libc_start_") ||
		       (!frame->has_symbol && g_str_has_prefix(frame->name, "libc."));
	/* Valgrind has no clone3, so its threads begin in clone. */
	if (!strcmp(pattern->text, "clone"))
		return !strcmp(frame->name + strspn(frame->name, "_"), "clone3");
	if (!frame->inlined || !pattern->bare_name)
		return false;
	bare = bare_name(frame->name);
	return !strcmp(pattern->bare_name, bare) || !strcmp(pattern->text, "UnknownInlinedFun");
}

static bool frame_matches(const struct pattern *pattern, const struct frame *frame)
{
	if (pattern->type == PATTERN_FUNCTION)
		return function_matches(pattern, frame);
	if (pattern->type == PATTERN_MODULE)
		return path_matches(pattern->glob, frame->module);
	return (!pattern->line || pattern->line == frame->line) &&
	       path_matches(pattern->glob, frame->file);
}

/*
 * Valgrind never saw a script's frames, and people do not see the interpreter's. So a block may
 * list the neighbours that a stack has without either.
 */
enum view { ALL_FRAMES, NO_SCRIPT, NO_INTERPRETER, VIEWS };

static bool is_in_view(const struct frame *frame, enum view view)
{
	if (view == NO_SCRIPT)
		return !frame->language || frame->is_stub;
	return view == ALL_FRAMES || frame->origin != ORIGIN_INTERPRETER;
}

/*
 * Matches the patterns from `next` on with the first `left` frames, like a glob that ends in "*":
 * on a mismatch, the latest "..." takes one more frame. `may_skip` puts one before them all.
 */
static bool match_from(const GArray *patterns, guint next, const GArray *frames, guint left,
		       bool may_skip, enum view view)
{
	guint retry_next = next, retry_left = left;

	while (next < patterns->len) {
		const struct pattern *pattern = &g_array_index(patterns, struct pattern, next++);

		while (left && !is_in_view(&g_array_index(frames, struct frame, left - 1), view))
			left--;
		if (pattern->type == PATTERN_ANY_FRAMES) {
			retry_next = next;
			retry_left = left;
			may_skip = true;
		} else if (!left) {
			return false;
		} else if (!frame_matches(pattern, &g_array_index(frames, struct frame, --left))) {
			if (!may_skip)
				return false;
			next = retry_next;
			left = --retry_left;
		}
	}
	return true;
}

static bool match_any(const GPtrArray *blocks, const GArray *frames, guint count, bool as_caller)
{
	enum view last = frames_language(frames) ? VIEWS - 1 : ALL_FRAMES;
	bool is_matched = false;

	for (guint i = 0; i < blocks->len; i++) {
		struct suppression *block = blocks->pdata[i];
		guint first = as_caller ? block->allocator_frames : 0;

		if ((is_matched && block->has_matched) ||
		    (as_caller && (!first || first == block->patterns->len)))
			continue;
		for (enum view view = ALL_FRAMES; view <= last; view++)
			if (match_from(block->patterns, first, frames, count, !as_caller, view))
				is_matched = block->has_matched = true;
	}
	return is_matched;
}

bool blocks_match(const GPtrArray *blocks, const GArray *frames)
{
	return match_any(blocks, frames, frames->len, false);
}

bool blocks_match_caller(const GPtrArray *blocks, const GArray *frames, guint count)
{
	return match_any(blocks, frames, count, true);
}

bool suppression_may_match_label(const struct suppression *block, const char *label)
{
	struct frame frame = label_frame(label);

	for (guint i = 0; i < block->patterns->len; i++) {
		const struct pattern *pattern = &g_array_index(block->patterns, struct pattern, i);

		if (pattern->type != PATTERN_ANY_FRAMES)
			return frame_matches(pattern, &frame);
	}
	return false;
}
