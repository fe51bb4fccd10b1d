/* Parses perf maps: lines of "START SIZE name", the numbers in hexadecimal. It does no I/O. */
#pragma once

#include "symbols/symbols.h"

#define PERF_MAP_MAX_NAME 1024

struct perf_map_line {
	uint64_t start, end; /* equal for a line that is blank or malformed */
	const char *name;    /* within the text; cut at PERF_MAP_MAX_NAME */
	size_t name_length;
};

/*
 * Parses the first line of `text`, and returns its length with the newline. Without a newline that
 * is 0, unless `is_whole` says that no more will come.
 */
size_t perf_map_parse_line(const char *text, size_t size, bool is_whole,
			   struct perf_map_line *line);

/* Whether it is one of the stubs by which Python names a call, without a frame pointer. */
bool perf_map_is_python_stub(const struct perf_map_line *line);

/* Takes apart the names of V8 and Python, which hold a source file. Others stay whole. */
struct trace_line perf_map_split_name(const struct perf_map_line *line);
