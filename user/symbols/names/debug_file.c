#include "symbols/names/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "symbols/files/debug_places.h"
#include "symbols/files/remote.h"

static int ask_for_file(const struct debug_search *search, enum message_kind kind, const char *path)
{
	g_autofree char *message = g_strdup_printf("%s%c", path, kind);
	int fd = -1;
	char byte;

	if (message_send(search->socket, message, strlen(message), -1))
		file_receive(search->socket, &byte, 1, &fd);
	return fd;
}

static int ask_for_path(const void *search, bool in_own_root, const char *path)
{
	return ask_for_file(search,
			    in_own_root ? MESSAGE_OPEN_IN_OWN_ROOT : MESSAGE_OPEN_IN_PROCESS_ROOT,
			    path);
}

/* From the user's folders or a server, neither of which is taken at its word. */
static int fetch(const struct debug_search *search, const char *id)
{
	int fd = *id ? ask_for_file(search, MESSAGE_FETCH, id) : -1;

	if (fd < 0 || debug_identity_matches(&(struct debug_identity){.build_id = id}, fd))
		return fd;
	close(fd);
	return -1;
}

/* dwz moves what several files have in common into one more. */
static int find_shared_file(const struct debug_search *search, Dwarf *dwarf)
{
	const char *link;
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &bytes);
	char id[BUILD_ID_TEXT_SIZE];

	if (size <= 0 || !format_build_id(id, bytes, size))
		return -1;

	g_autofree char *directory = g_path_get_dirname(search->request->path);
	g_autofree char *path =
		g_build_filename(g_path_is_absolute(link) ? "/" : directory, link, NULL);
	const struct debug_places places = {ask_for_path, search};
	const struct debug_identity wanted = {.build_id = id};
	int fd = debug_places_search(&places, &wanted, path, NULL);

	if (fd < 0)
		fd = debug_places_try(&places, &wanted, path);
	return fd >= 0 ? fd : fetch(search, id);
}

/* A new descriptor, or -1. */
static int open_debug_file(struct debug_search *search)
{
	const struct name_request *request = search->request;
	struct debug_identity wanted = {.build_id = request->layout.build_id};

	if (request->sources == SOURCES_OWN_SYMBOL_TABLE)
		return -1;
	if (!search->sought_file) {
		const char *link = dwelf_elf_gnu_debuglink(search->elf, &wanted.crc);

		search->sought_file = true;
		search->fd = debug_places_search(&(struct debug_places){ask_for_path, search},
						 &wanted, request->path, link);
		if (search->fd < 0 && request->sources == SOURCES_ALL)
			search->fd = fetch(search, request->layout.build_id);
	}
	return search->fd < 0 ? -1 : fcntl(search->fd, F_DUPFD, 0);
}

void debug_search_finish(struct debug_search *search)
{
	if (search->sought_file && search->fd >= 0)
		close(search->fd);
	debug_sections_destroy(search->shared);
	debug_sections_destroy(search->package);
}

int debug_file_find(G_GNUC_UNUSED Dwfl_Module *module, void **user_data,
		    G_GNUC_UNUSED const char *module_name, G_GNUC_UNUSED Dwarf_Addr base,
		    G_GNUC_UNUSED const char *file_name, G_GNUC_UNUSED const char *link,
		    G_GNUC_UNUSED GElf_Word crc, G_GNUC_UNUSED char **found_name)
{
	return open_debug_file(*user_data);
}

struct debug_sections *debug_file_dwarf(struct debug_search *search, int fd, uint64_t *bias)
{
	const struct elf_layout *own = &search->request->layout;
	struct debug_sections *sections = debug_sections_read(search->elf, fd, own->base, false);
	struct elf_layout separate = {0};

	if (sections && !sections->of[DEBUG_INFO].next)
		g_clear_pointer(&sections, debug_sections_destroy);
	if (!sections && (sections = debug_sections_take(open_debug_file(search), false)))
		elf_layout_read(&separate, search->fd);
	/* prelink moves a library, and not its debug file. */
	*bias = own->text.size && separate.text.size ? own->text.address - separate.text.address
						     : 0;
	if (!sections || !debug_sections_dwarf(sections)) {
		debug_sections_destroy(sections);
		return NULL;
	}
	search->shared = debug_sections_take(find_shared_file(search, sections->dwarf), false);
	if (search->shared)
		dwarf_setalt(sections->dwarf, debug_sections_dwarf(search->shared));
	return sections;
}

const struct debug_sections *debug_file_package(struct debug_search *search)
{
	g_autofree char *path = g_strconcat(search->request->path, ".dwp", NULL);

	for (int kind = MESSAGE_OPEN_IN_PROCESS_ROOT;
	     !search->sought_package && !search->package && kind <= MESSAGE_OPEN_IN_OWN_ROOT;
	     kind++)
		search->package = debug_sections_take(ask_for_file(search, kind, path), true);
	search->sought_package = true;
	return search->package;
}

/* Where it was written, or at that path from the file of code, or beside that; under each root. */
struct debug_sections *debug_file_split(const struct debug_search *search, const char *directory,
					const char *name, unsigned place)
{
	g_autofree char *beside = g_path_get_dirname(search->request->path);
	g_autofree char *last = g_path_get_basename(name);
	const char *written = g_path_is_absolute(name) ? "/" : directory;
	const char *const places[SPLIT_FILE_PLACES / 2][2] = {
		{written, name}, {beside, name}, {beside, last}};
	const char *const *parts = places[place / 2];
	g_autofree char *path = g_build_filename(parts[0], parts[1], NULL);

	if (!g_path_is_absolute(path))
		return NULL;
	return debug_sections_take(
		ask_for_file(search, MESSAGE_OPEN_IN_PROCESS_ROOT + place % 2, path), true);
}
