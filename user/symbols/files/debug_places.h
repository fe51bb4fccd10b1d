/* The search for a file's debug file on disk, for its names and for its unwind rules. */
#pragma once

#include "symbols/files/roots.h"

/* The functions that open a file return its descriptor, or -1. */
struct debug_places {
	/* Below the process's root or the recorder's own. It must end in debug_places_open(). */
	int (*open)(const void *context, bool in_own_root, const char *path);
	const void *context;
};

/* A program's owner chooses the path, so this opens only ELF files that they could read. */
int debug_places_open(int program, const struct root *root, const char *path);

/* What makes a file the right one: its build ID or, if that is empty, its checksum. */
struct debug_identity {
	const char *build_id;
	uint32_t crc;
};

bool debug_identity_matches(const struct debug_identity *wanted, int fd);

/* Where debug packages put their files. A new string. */
char *debug_path_by_id(const char *id);

/* The right file at that path, below either root. */
int debug_places_try(const struct debug_places *places, const struct debug_identity *wanted,
		     const char *path);

/* For the file at `path`: by build ID, then by `link`, its .gnu_debuglink, unless that is null. */
int debug_places_search(const struct debug_places *places, const struct debug_identity *wanted,
			const char *path, const char *link);
