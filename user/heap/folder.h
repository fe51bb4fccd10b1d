/* A folder for one recorder's copy of the sampler. It is locked for as long as its owner lives. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct folder {
	char *path;
	int fd;
};

/* A new one in `parent` that everyone can read, or null if another user could tamper with it. */
struct folder *folder_create(const char *parent);
/* Removes it, with the library in it. */
void folder_destroy(struct folder *folder);

/* Adds those in `parent` whose recorders were killed. */
void folder_adopt_abandoned(const char *parent, GPtrArray *folders);
