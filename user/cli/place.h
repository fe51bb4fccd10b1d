/* Finding where to write a file, along a path that other users may have prepared. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* A name in a folder that is held open, so that nobody can redirect the path any more. */
typedef struct place {
	int folder;
	char *name;
	bool exists;
	struct stat status; /* of the name itself, also if it is a link */
	bool met_stranger;  /* the way here failed at another user's link */
} Place;

enum last_link { KEEP_LAST_LINK, FOLLOW_LAST_LINK };

/*
 * Follows only the symbolic links that are root's or our own. Returns false with errno set. Either
 * way, `place` must be cleared. Start with all zeros.
 */
bool place_find(struct place *place, const char *path, enum last_link last);
void place_clear(struct place *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)

/* Whether something other than a plain file is there, and it is root's or our own. */
bool place_is_own_special(const struct place *place);
/* Opens for writing what FOLLOW_LAST_LINK found, as a shell's ">" would. */
int place_overwrite(const struct place *place);
/* Creates a new file in the place's folder. Under sudo, it belongs to the user who ran that. */
int place_create(const struct place *place, const char *name, mode_t mode);

/* Why the last call failed, for a message. */
const char *place_failure(const struct place *place);
