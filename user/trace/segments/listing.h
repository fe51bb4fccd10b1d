/* The names of the files in a folder of segments. Private to this folder. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct listed_file {
	char *name;
	uint64_t bytes; /* in whole blocks */
	int64_t time;	/* seconds since the epoch */
	/* Of a segment. */
	uint64_t number;
	bool is_thinned;
	/* Of a save: its cause and its program, as in "oom-nginx". */
	char *subject;
};

static inline struct listed_file *listed_at(const GArray *files, guint index)
{
	return &g_array_index(files, struct listed_file, index);
}

#define BLOCK_BYTES UINT64_C(4096)

static inline uint64_t in_blocks(uint64_t bytes)
{
	return bytes + -bytes % BLOCK_BYTES;
}

/* Each gives an array of struct listed_file, the oldest first. Other files are left out. */
GArray *list_segments(int folder);
/* A save is its trace and its page together, and its name has no ending. */
GArray *list_saves(int folder);
void listing_add(GArray *files, struct listed_file file);

/* The caller frees each. */
char *segment_name(uint64_t number, int64_t time, bool is_thinned);
char *save_name(int64_t time, const char *cause, const char *comm, uint32_t pid);
