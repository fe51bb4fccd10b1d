#include "symbols/files/debug_places.h"

#include <elf.h>
#include <zlib.h>

#include "symbols/files/bytes.h"
#include "symbols/files/elf_layout.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

int debug_places_open(int program, const struct root *root, const char *path)
{
	struct stat owner, status;
	char magic[SELFMAG];
	int fd = root_open_guarded(root, path, 0, &status);

	if (fd < 0)
		return -1;
	if (file_stat(program, &owner) &&
	    (status.st_uid == owner.st_uid || (status.st_mode & S_IROTH)) &&
	    read_at(fd, magic, SELFMAG, 0) && memcmp(magic, ELFMAG, SELFMAG) == 0)
		return fd;
	close(fd);
	return -1;
}

static uint32_t checksum(int fd)
{
	uint8_t block[65536];
	uint32_t crc = 0;
	off_t offset = 0;

	for (ssize_t size; (size = pread(fd, block, sizeof(block), offset)) > 0; offset += size)
		crc = crc32(crc, block, size);
	return crc;
}

bool debug_identity_matches(const struct debug_identity *wanted, int fd)
{
	struct elf_layout layout;

	if (!*wanted->build_id)
		return checksum(fd) == wanted->crc;
	elf_layout_read(&layout, fd);
	return g_str_equal(layout.build_id, wanted->build_id);
}

char *debug_path_by_id(const char *id)
{
	return g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
}

int debug_places_try(const struct debug_places *places, const struct debug_identity *wanted,
		     const char *path)
{
	for (int in_own_root = 0; in_own_root <= 1; in_own_root++) {
		int fd = places->open(places->context, in_own_root, path);

		if (fd < 0)
			continue;
		if (debug_identity_matches(wanted, fd))
			return fd;
		close(fd);
	}
	return -1;
}

int debug_places_search(const struct debug_places *places, const struct debug_identity *wanted,
			const char *path, const char *link)
{
	static const struct {
		const char *before, *after;
	} folders[] = {{"", ""}, {"", ".debug"}, {DEBUG_DIRECTORY, ""}};
	g_autofree char *by_id = *wanted->build_id ? debug_path_by_id(wanted->build_id) : NULL;
	g_autofree char *directory = g_path_get_dirname(path);
	int fd = by_id ? debug_places_try(places, wanted, by_id) : -1;

	for (size_t i = 0; fd < 0 && link && i < G_N_ELEMENTS(folders); i++) {
		g_autofree char *by_link = g_build_filename(folders[i].before, directory,
							    folders[i].after, link, NULL);

		/* The link may be the file's own name, and the file has its own build ID. */
		if (!g_str_equal(by_link, path))
			fd = debug_places_try(places, wanted, by_link);
	}
	return fd;
}
