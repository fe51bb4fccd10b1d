#include "symbols/names/download.h"

#include "symbols/names/file_index.h"

#define DOWNLOADER "debuginfod-find"
#define DOWNLOAD_SECONDS "60"

const char *download_obstacle(void)
{
	g_autofree char *program = g_find_program_in_path(DOWNLOADER);

	return program ? NULL : DOWNLOADER " is missing. Install the package debuginfod.";
}

char *download_debug_file(const char *build_id)
{
	const char *command[] = {DOWNLOADER, "debuginfo", build_id, NULL};
	g_auto(GStrv) environment =
		g_environ_setenv(g_get_environ(), "DEBUGINFOD_MAXTIME", DOWNLOAD_SECONDS, false);
	char *path = NULL;

	if (is_build_id(build_id) &&
	    g_spawn_sync(NULL, (char **)command, environment,
			 G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &path, NULL,
			 NULL, NULL) &&
	    !*g_strchomp(path))
		g_clear_pointer(&path, g_free);
	return path;
}
