/* The strings, files, modules, locations and stacks of a trace. Private to this folder. */
#pragma once

#include "trace/layout.h"
#include "trace/reader.h"

struct catalog {
	bool has_header;
	struct trace_header header;
	GStringChunk *text;
	GPtrArray *line_arrays; /* every one that was handed out */
	/* Indexed by id, so each starts with an empty entry. */
	GArray *strings, *files, *modules, *locations, *stacks;
	GHashTable *commands; /* the ids of the strings that are masked */
};

struct catalog *catalog_create(void);
void catalog_destroy(struct catalog *catalog);

/* Adds a chunk's entries, and stops at one that leaves `records` malformed. */
void catalog_read(struct catalog *catalog, struct span *records);

const char *catalog_string(const struct catalog *catalog, uint64_t id);
/* A string that is a command line. From now on it has no secrets, for catalog_string() too. */
const char *catalog_command(const struct catalog *catalog, uint64_t id);
struct trace_file catalog_file(const struct catalog *catalog, uint64_t id);
struct trace_module catalog_module(const struct catalog *catalog, uint64_t id);
struct trace_location catalog_location(const struct catalog *catalog, uint64_t id);
struct trace_stack catalog_stack(const struct catalog *catalog, uint64_t id);
