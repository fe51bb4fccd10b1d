/* Where a process has anonymous memory and loaded ELF files, as its smaps tells. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A program or a library. */
struct image {
	char *name;	      /* without its folder */
	uint64_t start, end;  /* of its first mapping, by which its file is opened */
	uint64_t data, zeros; /* where its initialised data starts, and its zeroed data */
	uint64_t data_end;    /* all three are 0 until its headers have been read */
	bool has_code, is_32_bit;
};

/* One that is private, and either anonymous and writable, or an image's. No other is ever read. */
struct mapping {
	uint64_t start, end, offset;
	struct image *image; /* NULL if it is anonymous */
	bool is_writable;
	bool is_special; /* the main stack, or the heap below the break */
	bool has_pages;	 /* anonymous ones */
};

struct layout {
	GArray *mappings;  /* struct mapping, by address */
	GPtrArray *images; /* struct image */
	int64_t anonymous, swapped;
	uint64_t writable; /* the size of the anonymous mappings */
};

/* `smaps` stays the caller's. */
void layout_read(struct layout *layout, int smaps);
void layout_clear(struct layout *layout);

const struct mapping *layout_find(const struct layout *layout, uint64_t address);
bool layout_is_anonymous(const struct layout *layout, uint64_t address);

static inline const struct mapping *layout_mapping(const struct layout *layout, guint index)
{
	return &g_array_index(layout->mappings, struct mapping, index);
}
