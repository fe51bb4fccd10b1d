#include "heap/census/layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PERMISSIONS 5 /* "rw-p " */

/* What the layout had before the line of the mapping at `start`. */
struct mark {
	uint64_t start;
	struct layout totals;
	guint mappings;
};

struct parser {
	struct layout *layout;
	GArray *marks;
	struct image *image; /* the latest file to be mapped from its start */
	uint64_t inode;
	bool is_kept; /* the mapping whose figures follow */
};

static void free_image(void *image)
{
	g_free(((struct image *)image)->name);
	g_free(image);
}

static char *after_field(char *at)
{
	at += strspn(at, " ");
	return at + strcspn(at, " ");
}

static void start_image(struct parser *parser, const struct mapping *first, uint64_t inode,
			const char *path)
{
	struct image image = {g_path_get_basename(path), .start = first->start, .end = first->end};

	parser->image = g_memdup2(&image, sizeof(image));
	parser->inode = inode;
	g_ptr_array_add(parser->layout->images, parser->image);
}

/* A mapping that grows between two reads comes again. It replaces the lines that it covers. */
static void begin_mapping(struct parser *parser, uint64_t start)
{
	GArray *marks = parser->marks;
	struct mark mark = {start, *parser->layout, parser->layout->mappings->len};

	while (marks->len && g_array_index(marks, struct mark, marks->len - 1).start >= start) {
		mark = g_array_index(marks, struct mark, marks->len - 1);
		g_array_set_size(marks, marks->len - 1);
	}
	mark.start = start;
	g_array_append_val(marks, mark);
	*parser->layout = mark.totals;
	g_array_set_size(parser->layout->mappings, mark.mappings);
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH". Returns whether it is kept. */
static bool read_mapping(struct parser *parser, char *at)
{
	struct mapping mapping = {.start = g_ascii_strtoull(at, &at, 16)};
	const char *permissions, *path;
	uint64_t inode;

	begin_mapping(parser, mapping.start);
	mapping.end = *at ? g_ascii_strtoull(at + 1, &at, 16) : 0;
	permissions = at + 1;
	if (strlen(at) < PERMISSIONS || permissions[0] != 'r' || permissions[3] != 'p')
		return false;
	mapping.is_writable = permissions[1] == 'w';
	mapping.offset = g_ascii_strtoull(at + PERMISSIONS, &at, 16);
	inode = g_ascii_strtoull(after_field(at), &at, 10);
	path = g_strstrip(at);
	mapping.is_special = g_str_equal(path, "[heap]") || g_str_equal(path, "[stack]");
	/* lld maps a small file's first page for each of its segments. */
	if (inode && !mapping.offset && inode != parser->inode)
		start_image(parser, &mapping, inode, path);
	if (inode ? inode != parser->inode : !mapping.is_writable)
		return false;
	if (inode) {
		mapping.image = parser->image;
		mapping.image->has_code |= permissions[2] == 'x';
	} else {
		parser->layout->writable += mapping.end - mapping.start;
	}
	g_array_append_val(parser->layout->mappings, mapping);
	return true;
}

static int64_t bytes_after(const char *line, const char *label)
{
	return g_str_has_prefix(line, label)
		       ? g_ascii_strtoll(line + strlen(label), NULL, 10) * 1024
		       : 0;
}

static void read_figure(struct parser *parser, const char *line)
{
	GArray *mappings = parser->layout->mappings;
	int64_t anonymous = bytes_after(line, "Anonymous:");

	parser->layout->anonymous += anonymous;
	parser->layout->swapped += bytes_after(line, "Swap:");
	if (anonymous && parser->is_kept)
		g_array_index(mappings, struct mapping, mappings->len - 1).has_pages = true;
}

/* A file without code holds the program's data, and none of its types. */
static void drop_other_files(struct layout *layout)
{
	guint kept = 0;

	for (guint i = 0; i < layout->mappings->len; i++) {
		struct mapping mapping = *layout_mapping(layout, i);

		if (!mapping.image || mapping.image->has_code)
			g_array_index(layout->mappings, struct mapping, kept++) = mapping;
	}
	g_array_set_size(layout->mappings, kept);
	for (guint i = layout->images->len; i--;)
		if (!((struct image *)layout->images->pdata[i])->has_code)
			g_ptr_array_remove_index_fast(layout->images, i);
}

void layout_read(struct layout *layout, int smaps)
{
	FILE *lines = lseek(smaps, 0, SEEK_SET) ? NULL : fdopen(dup(smaps), "r");
	g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(struct mark));
	struct parser parser = {layout, .marks = marks};
	g_autofree char *line = NULL;
	size_t capacity = 0;

	*layout = (struct layout){.mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping)),
				  .images = g_ptr_array_new_with_free_func(free_image)};
	if (!lines)
		return;
	while (getline(&line, &capacity, lines) > 0) {
		if (g_ascii_isupper(*line))
			read_figure(&parser, line);
		else
			parser.is_kept = read_mapping(&parser, line);
	}
	fclose(lines);
	drop_other_files(layout);
}

void layout_clear(struct layout *layout)
{
	g_array_unref(layout->mappings);
	g_ptr_array_unref(layout->images);
}

const struct mapping *layout_find(const struct layout *layout, uint64_t address)
{
	for (guint low = 0, high = layout->mappings->len; low < high;) {
		guint middle = low + (high - low) / 2;
		const struct mapping *mapping = layout_mapping(layout, middle);

		if (address < mapping->start)
			high = middle;
		else if (address >= mapping->end)
			low = middle + 1;
		else
			return mapping;
	}
	return NULL;
}

bool layout_is_anonymous(const struct layout *layout, uint64_t address)
{
	const struct mapping *mapping = layout_find(layout, address);

	return mapping && !mapping->image;
}
