#include "report/stacks/suppressions.h"

#include <errno.h>
#include <libiberty/demangle.h>
#include <stdio.h>
#include <string.h>

#include "report/text/error.h"

#define BOM "\xef\xbb\xbf"

enum pattern_type { PATTERN_ANY_FRAMES, PATTERN_FUNCTION, PATTERN_MODULE, PATTERN_SOURCE };

struct pattern {
	enum pattern_type type;
	GPatternSpec *glob;
	guint64 line; /* PATTERN_SOURCE; 0 for any */
};

struct suppressions {
	GPtrArray *blocks; /* each a GArray of struct pattern, innermost frame first */
};

struct parser {
	const char *name;
	unsigned line, block_line;
	GArray *block; /* NULL between blocks */
	unsigned header_lines;
};

static void clear_pattern(void *pattern)
{
	g_clear_pointer(&((struct pattern *)pattern)->glob, g_pattern_spec_free);
}

struct suppressions *suppressions_create(void)
{
	struct suppressions *suppressions = g_new0(struct suppressions, 1);

	suppressions->blocks = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	return suppressions;
}

void suppressions_destroy(struct suppressions *suppressions)
{
	if (!suppressions)
		return;
	g_ptr_array_unref(suppressions->blocks);
	g_free(suppressions);
}

/* Valgrind writes mangled names, often cut short with a "*", and a trace holds plain ones. */
static GPatternSpec *function_glob(const char *text)
{
	bool is_cut = g_str_has_suffix(text, "*");
	g_autofree char *start = g_strndup(text, strlen(text) - is_cut);
	g_autofree char *closed = g_strconcat(start, "E", NULL);
	char *plain = cplus_demangle(start, DMGL_AUTO);
	g_autofree char *glob = NULL, *valid = NULL;

	if (!plain && is_cut)
		plain = cplus_demangle(closed, DMGL_AUTO);
	glob = g_strconcat(plain ? plain : start, is_cut ? "*" : "", NULL);
	valid = g_utf8_make_valid(glob, -1);
	free(plain);
	return g_pattern_spec_new(valid);
}

static bool parse_pattern(char *line, struct pattern *pattern)
{
	char *value = strchr(line, ':'), *number = strrchr(line, ':');

	*pattern = (struct pattern){PATTERN_ANY_FRAMES, NULL, 0};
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
	pattern->glob = pattern->type == PATTERN_FUNCTION ? function_glob(value)
							  : g_pattern_spec_new(value);
	return true;
}

static bool refuse(const struct parser *parser, unsigned line, const char *problem, GError **error)
{
	g_set_error(error, REPORT_ERROR, REPORT_ERROR_FAILED, "%s:%u: %s", parser->name, line,
		    problem);
	return false;
}

/* The name and the kind say nothing here. Some kinds add a line: "match-leak-kinds: all". */
static bool take_header_line(struct parser *parser, const char *line)
{
	bool is_addition = !strchr(line, ':') || g_str_has_prefix(line, "match-leak-kinds");

	return !parser->block->len && ++parser->header_lines <= 2U + is_addition;
}

static bool parse_line(struct parser *parser, struct suppressions *suppressions, char *line,
		       GError **error)
{
	struct pattern pattern;

	if (!*line || *line == '#')
		return true;
	if (!parser->block && strcmp(line, "{") != 0)
		return refuse(parser, parser->line,
			      "expected '{' on a line of its own, which starts a suppression.",
			      error);
	if (!parser->block) {
		parser->block = g_array_new(FALSE, FALSE, sizeof(struct pattern));
		g_array_set_clear_func(parser->block, clear_pattern);
		parser->block_line = parser->line;
		parser->header_lines = 0;
	} else if (!strcmp(line, "}")) {
		if (!parser->block->len)
			return refuse(
				parser, parser->block_line,
				"this suppression has no frames. Add a line such as fun:NAME.",
				error);
		g_ptr_array_add(suppressions->blocks, g_steal_pointer(&parser->block));
	} else if (parse_pattern(line, &pattern)) {
		g_array_append_val(parser->block, pattern);
	} else if (!take_header_line(parser, line)) {
		return refuse(parser, parser->line,
			      "expected fun:NAME, obj:PATH, src:FILE, '...' or '}'.", error);
	}
	return true;
}

/* A line ends in LF, CRLF or CR. Otherwise a leading comment could swallow the whole file. */
static char *take_line(char **rest)
{
	char *end = *rest + strcspn(*rest, "\r\n");

	if (end[0] == '\r' && end[1] == '\n')
		*end = ' ';
	return g_strstrip(strsep(rest, "\r\n"));
}

bool suppressions_parse(struct suppressions *suppressions, const char *name, const char *text,
			size_t length, GError **error)
{
	g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);
	char *rest = g_str_has_prefix(valid, BOM) ? valid + strlen(BOM) : valid;
	struct parser parser = {.name = name, .line = 1};
	bool is_good = true;

	for (; rest && is_good; parser.line++)
		is_good = parse_line(&parser, suppressions, take_line(&rest), error);
	if (is_good && parser.block)
		is_good = refuse(&parser, parser.block_line, "this suppression lacks its '}'.",
				 error);
	g_clear_pointer(&parser.block, g_array_unref);
	return is_good;
}

bool suppressions_load(struct suppressions *suppressions, const char *path, GError **error)
{
	char *text = g_malloc(SUPPRESSIONS_MAX_BYTES + 1);
	FILE *file = fopen(path, "re");
	size_t length = file ? fread(text, 1, SUPPRESSIONS_MAX_BYTES + 1, file) : 0;
	int failure = !file || ferror(file) ? errno : 0;
	bool loaded = false;

	if (file)
		fclose(file);
	if (failure)
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(failure),
			    "cannot read the suppressions in %s: %s.", path, g_strerror(failure));
	else if (length > SUPPRESSIONS_MAX_BYTES)
		g_set_error(error, REPORT_ERROR, REPORT_ERROR_FAILED,
			    "%s is larger than the %d MiB that a suppression file may have.", path,
			    SUPPRESSIONS_MAX_BYTES >> 20);
	else
		loaded = suppressions_parse(suppressions, path, text, length, error);
	g_free(text);
	return loaded;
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

static bool frame_matches(const struct pattern *pattern, const struct frame *frame)
{
	if (pattern->type == PATTERN_FUNCTION)
		return glob_matches(pattern->glob, frame->name);
	if (pattern->type == PATTERN_MODULE)
		return path_matches(pattern->glob, frame->module);
	return (!pattern->line || pattern->line == frame->line) &&
	       path_matches(pattern->glob, frame->file);
}

/* Like a glob with a "*" at each end: on a mismatch, the latest "..." takes one more frame. */
static bool block_matches(const GArray *block, const GArray *frames)
{
	guint next = 0, left = frames->len, retry_next = 0, retry_left = left;

	while (next < block->len) {
		const struct pattern *pattern = &g_array_index(block, struct pattern, next++);

		if (pattern->type == PATTERN_ANY_FRAMES) {
			retry_next = next;
			retry_left = left;
		} else if (!left) {
			return false;
		} else if (!frame_matches(pattern, &g_array_index(frames, struct frame, --left))) {
			next = retry_next;
			left = --retry_left;
		}
	}
	return true;
}

bool suppressions_match(const struct suppressions *suppressions, const GArray *frames)
{
	for (guint i = 0; i < suppressions->blocks->len; i++)
		if (block_matches(suppressions->blocks->pdata[i], frames))
			return true;
	return false;
}

static bool first_frame_matches(const GArray *block, const struct frame *frame)
{
	for (guint i = 0; i < block->len; i++)
		if (g_array_index(block, struct pattern, i).type != PATTERN_ANY_FRAMES)
			return frame_matches(&g_array_index(block, struct pattern, i), frame);
	return false;
}

bool suppressions_may_match_label(const struct suppressions *suppressions, const char *label)
{
	struct frame frame = {.name = label, .file = "", .module = ""};

	for (guint i = 0; i < suppressions->blocks->len; i++)
		if (first_frame_matches(suppressions->blocks->pdata[i], &frame))
			return true;
	return false;
}
