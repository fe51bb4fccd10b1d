/* The root directories of traced processes, and opening files below them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Where a null pointer stands for a root, it is the recorder's own. */
struct root;

/* It needs no freeing: each root leaves with its last reference. */
struct root_set {
	struct statx own;
	GQueue roots; /* those in use, but not the recorder's own */
	unsigned max_open;
};

void root_set_init(struct root_set *set, unsigned descriptors);

/* A new reference to the process's root. If it is gone, its parent's; if both are, null. */
struct root *root_set_lookup(struct root_set *set, pid_t pid, pid_t parent_pid);

struct root *root_ref(struct root *root);
void root_unref(struct root *root);

/* Opens a regular file for reading, or returns -1. `flags` is 0 or O_NOFOLLOW. */
int root_open(const struct root *root, const char *path, int flags, struct stat *status);
/* The same for a caller that must never hang. It reads the descriptor as remote.h says. */
int root_open_guarded(const struct root *root, const char *path, int flags, struct stat *status);
