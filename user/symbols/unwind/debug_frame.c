#include "symbols/unwind/debug_frame.h"

#include <limits.h>

#include "symbols/files/bytes.h"
#include "symbols/files/compressed.h"
#include "symbols/files/debug_paths.h"

#define MAX_SECTION_SIZE (16U << 20)

static GBytes *read_section(int fd, const struct elf_layout *layout)
{
	const struct elf_part *part = &layout->debug_frame;

	if (!part->size || part->size > MAX_SECTION_SIZE)
		return NULL;
	if (layout->is_debug_frame_compressed)
		return compressed_section_read(fd, part, layout->is_32_bit, MAX_SECTION_SIZE);

	g_autofree void *bytes = g_malloc(part->size);

	return read_at(fd, bytes, part->size, part->offset)
		       ? g_bytes_new_take(g_steal_pointer(&bytes), part->size)
		       : NULL;
}

static GBytes *read_debug_file(const struct root *root, const char *path, const char *build_id)
{
	struct elf_layout layout;
	struct stat status;
	int fd = root_open(root, path, 0, &status);

	if (fd < 0)
		return NULL;
	elf_layout_read(&layout, fd);

	GBytes *section = g_str_equal(layout.build_id, build_id) ? read_section(fd, &layout) : NULL;

	close(fd);
	return section;
}

GBytes *debug_frame_read(int fd, const struct elf_layout *layout, const struct root *root,
			 const char *path)
{
	GBytes *section = read_section(fd, layout);
	char link[NAME_MAX + 1] = "";

	/* A checksum in its place would take a read of the whole file, while events wait. */
	if (section || !layout->build_id[0])
		return section;
	read_at(fd, link, MIN(layout->debug_link.size, NAME_MAX), layout->debug_link.offset);

	unsigned places = *link && !strchr(link, '/') ? DEBUG_LINK_PLACES : 0;

	for (unsigned place = 0; !section && place <= places; place++) {
		g_autofree char *name = place ? debug_path_by_link(path, link, place - 1)
					      : debug_path_by_id(layout->build_id);

		section = read_debug_file(root, name, layout->build_id);
		if (!section && root)
			section = read_debug_file(NULL, name, layout->build_id);
	}
	return section;
}
