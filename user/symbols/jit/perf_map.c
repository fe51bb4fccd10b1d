#include "symbols/jit/perf_map.h"

#include <glib.h>
#include <string.h>

#include "arch/processor.h"

static const char *skip_space(const char *text, const char *end)
{
	while (text < end && g_ascii_isspace(*text))
		text++;
	return text;
}

/* The text has no terminator for strtoull() to stop at. */
static bool parse_number(const char **text, const char *end, uint64_t *value)
{
	const char *start = skip_space(*text, end);
	char word[sizeof("0x0123456789abcdef")] = "", *rest;
	size_t length = 0;

	for (; start + length < end && g_ascii_isalnum(start[length]); length++) {
		if (length == sizeof(word) - 1)
			return false;
		word[length] = start[length];
	}
	*value = g_ascii_strtoull(word, &rest, 16);
	*text = start + length;
	return length && !*rest && *text < end && g_ascii_isspace(**text);
}

size_t perf_map_parse_line(const char *text, size_t size, bool is_whole, struct perf_map_line *line)
{
	const char *newline = memchr(text, '\n', size), *end = newline ? newline : text + size;
	size_t length = newline ? (size_t)(newline + 1 - text) : size;
	uint64_t start, code_size;

	*line = (struct perf_map_line){.name = text};
	if (!newline && !is_whole)
		return 0;
	while (end > text && g_ascii_isspace(end[-1]))
		end--;
	if (parse_number(&text, end, &start) && parse_number(&text, end, &code_size) &&
	    code_size <= UINT64_MAX - start) {
		text = skip_space(text, end);
		*line = (struct perf_map_line){start, start + code_size, text,
					       MIN(end - text, PERF_MAP_MAX_NAME)};
	}
	return length;
}

bool perf_map_is_python_stub(const struct perf_map_line *line)
{
	return processor_is_frameless_python_stub(line->end - line->start) &&
	       line->name_length > 4 && memcmp(line->name, "py::", 4) == 0;
}

/* V8 marks each tier of a function with another sign, and a function should have one name. */
static const GRegex *name_pattern(void)
{
	static GRegex *pattern;

	if (!pattern)
		pattern = g_regex_new(
			"^(?|(?:JS|LazyCompile|Function|Script|Eval|InterpretedFunction):"
			"[~^+*]?'?((?:[gs]et )?\\S*) (.*?):(\\d+)(?::\\d+)?"
			"|(py::[^:]*):(.*))$",
			G_REGEX_RAW, 0, NULL);
	return pattern;
}

struct trace_line perf_map_split_name(const struct perf_map_line *line)
{
	g_autofree char *whole = g_strndup(line->name, line->name_length);
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(name_pattern(), whole, 0, &match))
		return (struct trace_line){g_strdup(whole), g_strdup(""), 0};

	g_autofree char *function = g_match_info_fetch(match, 1);
	g_autofree char *number = g_match_info_fetch(match, 3);

	return (struct trace_line){g_strdup(*function ? function : "(anonymous)"),
				   g_match_info_fetch(match, 2),
				   number ? g_ascii_strtoull(number, NULL, 10) : 0};
}
