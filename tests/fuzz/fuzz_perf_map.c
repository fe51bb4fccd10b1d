/* The parser of perf maps. */
#include <glib.h>

#include "fuzz.h"
#include "symbols/jit/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data, *end = text + size;
	struct perf_map_line line;
	size_t length;

	for (; text < end && (length = perf_map_parse_line(text, end - text, size % 2, &line));
	     text += length) {
		struct trace_line name;

		g_assert_true(length <= (size_t)(end - text) && line.start <= line.end);
		if (line.start == line.end)
			continue;
		g_assert_true(line.name >= text && line.name + line.name_length <= text + length);
		g_assert_true(line.name_length <= PERF_MAP_MAX_NAME);
		name = perf_map_split_name(&line);
		symbol_line_clear(&name);
	}
	return 0;
}
