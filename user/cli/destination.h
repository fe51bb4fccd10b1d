/* Finding where to write a file, along a path that other users may have prepared. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* A name in a folder that is held open, so that nobody can redirect the path any more. */
struct destination {
	int folder;
	char *name;
	bool exists;
	struct stat status;    /* of the name itself, also if it is a link */
	bool met_foreign_link; /* the way here failed at another user's link */
	/* While it is being found, `name` is what remains of the path. */
	int links;
	bool arrived;
};

/*
 * Follows only the symbolic links that are root's or our own. Another user's link at the path's end
 * is itself the destination. Returns false with errno set. Either way, `dest` must be cleared.
 * Start with all zeros.
 */
bool destination_find(struct destination *dest, const char *path);
void destination_clear(struct destination *dest);

/* Whether a device is there, or a pipe or a descriptor in /proc that is root's or our own. */
bool destination_is_stream(const struct destination *dest);
int destination_open_stream(const struct destination *dest);
/* Gives its name to `file` in the same folder, and fails if something has that name. */
bool destination_take_free_name(const struct destination *dest, const char *file);

/* Why the last call failed, for a message. */
const char *destination_failure(const struct destination *dest);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline bool is_open_as(int fd, const struct stat *file)
{
	struct stat status;

	return !fstat(fd, &status) && is_same_file(&status, file);
}
