#include "symbols/names/debug_file.h"

#include <elfutils/libdwelf.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* What makes a file the right one: its build ID or, for want of one, its checksum. */
struct wanted {
	const char *build_id;
	uint32_t crc;
};

bool has_build_id(int fd, const char *build_id)
{
	struct elf_layout layout;

	elf_layout_read(&layout, fd);
	return !*build_id || g_str_equal(layout.build_id, build_id);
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

static int ask_for_file(const struct debug_search *search, enum message_kind kind, const char *path)
{
	g_autofree char *message = g_strdup_printf("%s%c", path, kind);
	int fd = -1;
	char byte;

	if (message_send(search->socket, message, strlen(message), -1))
		message_receive(search->socket, &byte, 1, &fd);
	return fd;
}

static int try_path(const struct debug_search *search, const char *path,
		    const struct wanted *wanted)
{
	for (int kind = MESSAGE_OPEN_IN_PROCESS_ROOT; kind <= MESSAGE_OPEN_IN_OWN_ROOT; kind++) {
		int fd = ask_for_file(search, kind, path);

		if (fd < 0)
			continue;
		if (wanted->build_id ? has_build_id(fd, wanted->build_id)
				     : checksum(fd) == wanted->crc)
			return fd;
		close(fd);
	}
	return -1;
}

static int find_by_build_id(const struct debug_search *search, const char *id)
{
	if (!*id)
		return -1;

	g_autofree char *path =
		g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);

	return try_path(search, path, &(struct wanted){.build_id = id});
}

/* From the user's folders or a server, neither of which is taken at its word. */
static int fetch(const struct debug_search *search, const char *id)
{
	int fd = *id ? ask_for_file(search, MESSAGE_FETCH, id) : -1;

	if (fd < 0 || has_build_id(fd, id))
		return fd;
	close(fd);
	return -1;
}

static int find_by_link(const struct debug_search *search, const char *link, uint32_t crc)
{
	static const struct {
		const char *before, *after;
	} places[] = {{"", ""}, {"", ".debug"}, {DEBUG_DIRECTORY, ""}};
	const struct name_request *request = search->request;
	const struct wanted wanted = {request->layout.build_id[0] ? request->layout.build_id : NULL,
				      crc};
	g_autofree char *directory = g_path_get_dirname(request->path);
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path =
			g_build_filename(places[i].before, directory, places[i].after, link, NULL);

		/* The link may be the file's own name, and the file has its own build ID. */
		if (!g_str_equal(path, request->path))
			fd = try_path(search, path, &wanted);
	}
	return fd;
}

/* dwz moves what several files have in common into one more. */
static int find_shared_file(const struct debug_search *search, Dwfl_Module *module)
{
	const char *link;
	const void *bytes;
	Dwarf_Addr bias;
	ssize_t size =
		dwelf_dwarf_gnu_debugaltlink(dwfl_module_getdwarf(module, &bias), &link, &bytes);
	char id[BUILD_ID_TEXT_SIZE];

	if (size <= 0 || !format_build_id(id, bytes, size))
		return -1;

	g_autofree char *directory = g_path_get_dirname(search->request->path);
	g_autofree char *path =
		g_build_filename(g_path_is_absolute(link) ? "/" : directory, link, NULL);
	int fd = find_by_build_id(search, id);

	if (fd < 0)
		fd = try_path(search, path, &(struct wanted){.build_id = id});
	return fd >= 0 ? fd : fetch(search, id);
}

int debug_file_find(Dwfl_Module *module, void **user_data, G_GNUC_UNUSED const char *module_name,
		    G_GNUC_UNUSED Dwarf_Addr base, G_GNUC_UNUSED const char *file_name,
		    const char *link, GElf_Word crc, G_GNUC_UNUSED char **found_name)
{
	const struct debug_search *search = *user_data;
	Dwarf_Addr dwarf_bias;

	if (search->request->sources == SOURCES_OWN_SYMBOL_TABLE)
		return -1;
	/* Once the DWARF is found, the only file left to look for is dwz's. */
	dwfl_module_info(module, NULL, NULL, NULL, &dwarf_bias, NULL, NULL, NULL);
	if (dwarf_bias != (Dwarf_Addr)-1)
		return find_shared_file(search, module);

	int fd = find_by_build_id(search, search->request->layout.build_id);

	if (fd < 0 && link)
		fd = find_by_link(search, link, crc);
	if (fd < 0 && search->request->sources == SOURCES_ALL)
		fd = fetch(search, search->request->layout.build_id);
	return fd;
}
