#include "capture/cgroups.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

/* The kernel's FILEID_KERNFS: a handle that is the id itself. */
#define KERNFS_HANDLE 0xfe
#define MAX_NAMESPACE_DEPTH 6

char *cgroup_mount(void)
{
	FILE *mounts = setmntent("/proc/mounts", "re");
	const struct mntent *mount;
	char *folder = NULL;

	if (!mounts)
		return NULL;
	while (!folder && (mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "cgroup2"))
			folder = g_strdup(mount->mnt_dir);
	endmntent(mounts);
	return folder;
}

static bool id_of_folder(const char *path, __u64 *id)
{
	struct statfs system;
	struct stat status;

	if (statfs(path, &system) || system.f_type != CGROUP2_SUPER_MAGIC || stat(path, &status))
		return false;
	*id = status.st_ino;
	return S_ISDIR(status.st_mode);
}

bool cgroup_find(const char *path, __u64 *id, GError **error)
{
	g_autofree char *mount = cgroup_mount();
	g_autofree char *below = mount ? g_build_filename(mount, path, NULL) : NULL;

	if (!mount)
		return recorder_fail(error,
				     "cannot trace a cgroup: no cgroup2 file system is mounted.");
	return id_of_folder(path, id) || id_of_folder(below, id) ||
	       recorder_fail(error,
			     "there is no cgroup %s. Give a folder below %s, or the path in the "
			     "0:: line of /proc/PID/cgroup.",
			     path, mount);
}

static int open_by_id(const char *mount, uint64_t id)
{
	struct file_handle *handle = g_alloca(sizeof(*handle) + sizeof(id));
	int root = open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC), fd;

	if (root < 0)
		return -1;
	handle->handle_bytes = sizeof(id);
	handle->handle_type = KERNFS_HANDLE;
	memcpy(handle->f_handle, &id, sizeof(id));
	fd = open_by_handle_at(root, handle, O_PATH | O_CLOEXEC);
	close(root);
	return fd;
}

char *cgroup_path_of_id(uint64_t id)
{
	g_autofree char *mount = cgroup_mount();
	int fd = mount ? open_by_id(mount, id) : -1;
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *folder = g_file_read_link(link, NULL);

	if (fd < 0)
		return NULL;
	close(fd);
	if (!folder || !g_str_has_prefix(folder, mount))
		return NULL;
	return g_build_filename("/", folder + strlen(mount), NULL);
}

static bool lists_us(const char *members)
{
	g_autofree char *text = NULL;

	g_file_get_contents(members, &text, NULL, NULL);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (g_ascii_strtoll(line, NULL, 10) == getpid())
			return true;
	return false;
}

/* `path` is from the root of our cgroup namespace, which may lie below that of the mount. */
static char *find_own_below(const char *mount, const char *path)
{
	g_autoptr(GString) above = g_string_new(mount);
	char *own = NULL;

	for (int depth = 0; !own && depth <= MAX_NAMESPACE_DEPTH; depth++) {
		g_autofree char *pattern = g_build_filename(above->str, path, "cgroup.procs", NULL);
		glob_t found = {0};

		glob(pattern, GLOB_NOESCAPE | GLOB_NOSORT, NULL, &found);
		for (size_t i = 0; !own && i < found.gl_pathc; i++)
			if (lists_us(found.gl_pathv[i]))
				own = g_path_get_dirname(found.gl_pathv[i] + strlen(mount));
		globfree(&found);
		g_string_append(above, "/*");
	}
	return own;
}

char *cgroup_own_path(void)
{
	g_autofree char *text = NULL, *mount = cgroup_mount();

	g_file_get_contents("/proc/self/cgroup", &text, NULL, NULL);
	for (char *rest = text, *line; mount && (line = strsep(&rest, "\n"));)
		if (g_str_has_prefix(line, "0::/") && !strstr(line, "/.."))
			return find_own_below(mount, line + strlen("0::"));
	return NULL;
}
