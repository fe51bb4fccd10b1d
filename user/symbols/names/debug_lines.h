/* Source lines and inlined calls, from DWARF. */
#pragma once

#include "symbols/names/symbol_table.h"
#include "symbols/symbols.h"

/* Adds a struct trace_line. It takes over the strings, which may be null. */
void source_lines_add(GArray *lines, char *function, char *file, uint32_t line);

struct debug_lines;

/* Keeps its arguments. `bias` is what the module's addresses add to DWARF's. */
struct debug_lines *debug_lines_create(Dwarf *dwarf, uint64_t bias,
				       const struct symbol_table *symbols);
void debug_lines_destroy(struct debug_lines *debug);

/* Adds the functions at `address` to `lines`, innermost first. */
void debug_lines_find(struct debug_lines *debug, uint64_t address, GArray *lines);
