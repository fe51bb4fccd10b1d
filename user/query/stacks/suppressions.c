#include "query/stacks/suppressions.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "containers/id_table.h"
#include "query/stacks/allocations.h"
#include "text/error.h"

#define BOM "\xef\xbb\xbf"

struct suppressions {
	GPtrArray *blocks; /* of struct suppression: those for leaks */
	unsigned skipped;
	struct allocations allocations;
	bool knows_trace;
};

struct parser {
	const char *name;
	unsigned line, block_line;
	struct suppression *block; /* NULL between blocks */
	unsigned header_lines;
	bool is_for_leaks;
};

struct suppressions *suppressions_create(void)
{
	struct suppressions *suppressions = g_new0(struct suppressions, 1);

	suppressions->blocks = g_ptr_array_new_with_free_func((GDestroyNotify)suppression_destroy);
	suppressions->allocations =
		(struct allocations){suppressions->blocks, id_table_create(NULL)};
	return suppressions;
}

void suppressions_destroy(struct suppressions *suppressions)
{
	if (!suppressions)
		return;
	g_hash_table_unref(suppressions->allocations.paths);
	g_ptr_array_unref(suppressions->blocks);
	g_free(suppressions);
}

static bool refuse(const struct parser *parser, unsigned line, const char *problem, GError **error)
{
	return report_fail(error, "%s:%u: %s", parser->name, line, problem);
}

/* A name, then TOOL:KIND. Some kinds add a line: "match-leak-kinds: all". */
static bool take_header_line(struct parser *parser, const char *line)
{
	g_autofree char *lower = g_ascii_strdown(line, -1);
	char *colon = strchr(lower, ':');
	bool is_addition =
		!colon || g_str_has_prefix(lower, "match-leak-kinds") || !parser->is_for_leaks;
	bool names_tool = g_str_has_prefix(lower, "memcheck:") ||
			  g_str_has_prefix(lower, "helgrind:") || g_str_has_prefix(lower, "drd:");

	if (parser->block->patterns->len || ++parser->header_lines > 2U + is_addition)
		return false;
	/* The name may have been left out. */
	if (colon && (names_tool || (parser->header_lines == 2 && !is_addition)))
		parser->is_for_leaks = !strcmp(g_strchug(colon + 1), "leak");
	return true;
}

static void end_block(struct parser *parser, struct suppressions *suppressions)
{
	struct suppression *block = g_steal_pointer(&parser->block);

	suppressions->skipped += !parser->is_for_leaks;
	if (parser->is_for_leaks)
		g_ptr_array_add(suppressions->blocks, block);
	else
		suppression_destroy(block);
}

static bool parse_line(struct parser *parser, struct suppressions *suppressions, char *line,
		       GError **error)
{
	if (!*line || *line == '#')
		return true;
	if (!parser->block && strcmp(line, "{") != 0)
		return refuse(parser, parser->line,
			      "expected '{' on a line of its own, which starts a suppression.",
			      error);
	if (!parser->block) {
		parser->block = suppression_create();
		parser->block_line = parser->line;
		parser->header_lines = 0;
		parser->is_for_leaks = true;
	} else if (!strcmp(line, "}")) {
		if (!parser->block->patterns->len)
			return refuse(
				parser, parser->block_line,
				"this suppression has no frames. Add a line such as fun:NAME.",
				error);
		end_block(parser, suppressions);
	} else if (!suppression_add_line(parser->block, line) && !take_header_line(parser, line)) {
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
	g_clear_pointer(&parser.block, suppression_destroy);
	return is_good;
}

bool suppressions_load(struct suppressions *suppressions, const char *path, GError **error)
{
	g_autoptr(GString) text = g_string_sized_new(SUPPRESSIONS_MAX_BYTES + 1);
	FILE *file = fopen(path, "re");
	size_t length = file ? fread(text->str, 1, SUPPRESSIONS_MAX_BYTES + 1, file) : 0;
	int failure = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	if (failure)
		return report_fail(error, "cannot read the suppressions in %s: %s.", path,
				   g_strerror(failure));
	if (length > SUPPRESSIONS_MAX_BYTES)
		return report_fail(error,
				   "%s is larger than the %d MiB that a suppression file may have.",
				   path, SUPPRESSIONS_MAX_BYTES >> 20);
	return suppressions_parse(suppressions, path, text->str, length, error);
}

void suppressions_learn(struct suppressions *suppressions, const struct trace *trace)
{
	for (guint i = 0; i < suppressions->blocks->len && !suppressions->knows_trace; i++) {
		const struct suppression *block = suppressions->blocks->pdata[i];

		suppressions->knows_trace = block->allocator_frames;
		if (suppressions->knows_trace)
			allocations_learn(&suppressions->allocations, trace);
	}
}

bool suppressions_match(struct suppressions *suppressions, const GArray *frames)
{
	bool is_matched = allocations_match(&suppressions->allocations, frames);

	return blocks_match(suppressions->blocks, frames) || is_matched;
}

bool suppressions_match_block(struct suppressions *suppressions, const GArray *frames)
{
	bool is_matched = blocks_match_caller(suppressions->blocks, frames, frames->len);

	return blocks_match(suppressions->blocks, frames) || is_matched;
}

bool suppressions_may_match_label(const struct suppressions *suppressions, const char *label)
{
	for (guint i = 0; i < suppressions->blocks->len; i++)
		if (suppression_may_match_label(suppressions->blocks->pdata[i], label))
			return true;
	return false;
}

void suppressions_restart_count(struct suppressions *suppressions)
{
	suppressions->knows_trace = false; /* learning finds matches too */
	for (guint i = 0; i < suppressions->blocks->len; i++)
		((struct suppression *)suppressions->blocks->pdata[i])->has_matched = false;
}

struct block_counts suppressions_count(const struct suppressions *suppressions)
{
	struct block_counts counts = {.all = suppressions->blocks->len + suppressions->skipped,
				      .skipped = suppressions->skipped};

	for (guint i = 0; i < suppressions->blocks->len; i++)
		counts.unmatched +=
			!((struct suppression *)suppressions->blocks->pdata[i])->has_matched;
	return counts;
}
