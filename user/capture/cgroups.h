/* Cgroups (v2), between the paths that people use and the ids that the kernel does. */
#pragma once

#include <linux/types.h>
#include <stdint.h>

#include "capture/errors.h"

/* `path` is a folder of the cgroup file system, or as in /proc/PID/cgroup. */
bool cgroup_find(const char *path, __u64 *id, GError **error);

/* As in /proc/PID/cgroup, or NULL if it is gone. The caller frees it. */
char *cgroup_path_of_id(uint64_t id);
/* The same for the recorder's own; NULL if that is out of sight. */
char *cgroup_own_path(void);
/* The folder of the root, or NULL. The caller frees it. */
char *cgroup_mount(void);
