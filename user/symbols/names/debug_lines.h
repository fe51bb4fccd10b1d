/* Source lines and inlined calls, from DWARF. */
#pragma once

#include "symbols/names/debug_file.h"
#include "symbols/names/symbol_table.h"
#include "symbols/symbols.h"

/* Adds a struct trace_line. It takes over the strings, which may be null. */
void source_lines_add(GArray *lines, char *function, char *file, uint32_t line);

struct debug_lines;

/* For the file that is open as `fd`. Keeps the other arguments. Null if no DWARF is found. */
struct debug_lines *debug_lines_create(struct debug_search *search, int fd,
				       const struct symbol_table *symbols);
void debug_lines_destroy(struct debug_lines *debug);

/* Adds the functions at `address` to `lines`, innermost first. */
void debug_lines_find(struct debug_lines *debug, uint64_t address, GArray *lines);
