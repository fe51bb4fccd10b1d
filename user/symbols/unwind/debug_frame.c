#include "symbols/unwind/debug_frame.h"

#include <limits.h>

#include "symbols/files/bytes.h"
#include "symbols/files/compressed.h"
#include "symbols/files/debug_places.h"

#define MAX_SECTION_SIZE (16U << 20)

static GBytes *read_section(int fd, const struct elf_layout *layout)
{
	const struct elf_part *part = &layout->debug_frame;

	if (!part->size || part->size > MAX_SECTION_SIZE)
		return NULL;
	if (layout->is_debug_frame_compressed)
		return compressed_section_read(fd, part, layout->is_32_bit, MAX_SECTION_SIZE);

	void *bytes = elf_part_read(fd, part, MAX_SECTION_SIZE);

	return bytes ? g_bytes_new_take(bytes, part->size) : NULL;
}

struct program {
	int fd;
	const struct root *root;
};

static int open_path(const void *context, bool in_own_root, const char *path)
{
	const struct program *program = context;

	if (!in_own_root && !program->root)
		return -1;
	return debug_places_open(program->fd, in_own_root ? NULL : program->root, path);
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

	struct debug_places places = {open_path, &(struct program){fd, root}};
	struct debug_identity wanted = {.build_id = layout->build_id};
	int debug_file = debug_places_search(&places, &wanted, path, *link ? link : NULL);
	struct elf_layout separate;

	if (debug_file < 0)
		return NULL;
	elf_layout_read(&separate, debug_file);
	section = read_section(debug_file, &separate);
	close(debug_file);
	return section;
}
