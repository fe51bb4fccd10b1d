/* Finding where to write a file, along a path that other users may have prepared. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* A name in a folder that is held open, so that nobody can redirect the path any more. */
struct place {
	int folder;
	char *name;
	bool exists;
	struct stat status; /* of the name itself, also if it is a link */
	bool met_stranger;  /* the way here failed at another user's link */
};

/*
 * Follows only the symbolic links that are root's or our own. Another user's link at the path's end
 * is itself the place. Returns false with errno set. Either way, `place` must be cleared. Start
 * with all zeros.
 */
bool place_find(struct place *place, const char *path);
void place_clear(struct place *place);

/* Whether a device is there, or a pipe or a descriptor in /proc that is root's or our own. */
bool place_is_stream(const struct place *place);
int place_open_stream(const struct place *place);
/* Gives the place's name to `file` in the same folder, and fails if something has that name. */
bool place_take_free_name(const struct place *place, const char *file);

/* Why the last call failed, for a message. */
const char *place_failure(const struct place *place);
