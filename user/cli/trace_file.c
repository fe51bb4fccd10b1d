#include "cli/trace_file.h"

#include <errno.h>
#include <stdio.h>

#include "capture/errors.h"
#include "cli/place.h"

static int create_anew(const struct place *place)
{
	g_autofree char *old = g_strconcat(place->name, ".old", NULL);

	if (place->exists && S_ISDIR(place->status.st_mode)) {
		errno = EISDIR;
		return -1;
	}
	if (place->exists && renameat(place->folder, place->name, place->folder, old))
		return -1;
	return place_create(place, place->name, 0600);
}

int trace_file_create(const char *path, bool *is_file, GError **error)
{
	g_auto(Place) place = {0};
	int fd = -1;

	*is_file = !place_find(&place, path, FOLLOW_LAST_LINK) || !place_is_own_special(&place);
	if (!*is_file)
		fd = place_overwrite(&place);
	else if (place_find(&place, path, KEEP_LAST_LINK))
		fd = create_anew(&place);
	if (fd < 0)
		recorder_fail(error, "cannot write %s: %s. Choose another place with -o.", path,
			      place_failure(&place));
	return fd;
}
