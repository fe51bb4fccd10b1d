/* Users, mounts, cgroups and settings for a test, all undone when it ends. */
#pragma once

#include <sys/types.h>

#define NOBODY 65534

/* For start_prepared(). */
void become_nobody(void *unused);
void hide_btf(void *unused);

/* Copies a program into the working directory, where every user can run it. Gives its path. */
const char *copy_program(const char *path, const char *name);

/* Makes the directory, and mounts a new file system on it. */
void mount_on(const char *directory, const char *type, const char *options);

struct cgroup {
	const char *directory; /* absolute */
	const char *path;      /* as in /proc/PID/cgroup */
};

/* A new cgroup (v2) below `parent`, or below the test's own if that is NULL. */
const struct cgroup *cgroup_create(const struct cgroup *parent, const char *name);
/* For start_prepared(), with a struct cgroup. */
void cgroup_enter(void *cgroup);

/* Writes to a file in /proc/sys or /sys. Only for a guest. */
void change_setting(const char *path, const char *value);
/* Gives a guest a file called "swap" to swap to, until the test ends. */
void swap_on(void);
