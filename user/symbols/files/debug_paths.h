/* Where a file's debug file may be. */
#pragma once

#include <glib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define DEBUG_LINK_PLACES 3

/* Both return a new string. */
static inline char *debug_path_by_id(const char *id)
{
	return g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
}

/* For the file at `path`, whose .gnu_debuglink holds `link`. */
static inline char *debug_path_by_link(const char *path, const char *link, unsigned place)
{
	static const struct {
		const char *before, *after;
	} places[DEBUG_LINK_PLACES] = {{"", ""}, {"", ".debug"}, {DEBUG_DIRECTORY, ""}};
	g_autofree char *directory = g_path_get_dirname(path);

	return g_build_filename(places[place].before, directory, places[place].after, link, NULL);
}
