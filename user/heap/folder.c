#include "heap/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "sampler.h"

#define PREFIX "rssblame-sampler-"
#define OPEN_MODE 0755
/* A new folder is closed to others until it is locked, which takes far less than this. */
#define SECONDS_TO_LOCK 60
/* Each takes a descriptor. The next recorder sees to the rest. */
#define MAX_ADOPTED 16

/* Whether all can pass through it and those above it, and only root can rename root's entries. */
static bool is_safe(const char *path)
{
	g_autofree char *above = g_path_get_dirname(path);
	struct stat status;

	if (lstat(path, &status) || !S_ISDIR(status.st_mode) || status.st_uid ||
	    !(status.st_mode & S_IXOTH) ||
	    (status.st_mode & (S_IWGRP | S_IWOTH) && !(status.st_mode & S_ISVTX)))
		return false;
	return !strcmp(path, above) || is_safe(above);
}

static int open_folder(const char *path)
{
	return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static struct folder *folder_of(const char *path, int fd)
{
	struct folder *folder = g_new(struct folder, 1);

	*folder = (struct folder){g_strdup(path), fd};
	return folder;
}

struct folder *folder_create(const char *parent)
{
	g_autofree char *path = g_build_filename(parent, PREFIX "XXXXXX", NULL);
	struct folder *folder;

	if (!is_safe(parent) || !g_mkdtemp(path))
		return NULL;
	folder = folder_of(path, open_folder(path));
	if (flock(folder->fd, LOCK_EX) || fchmod(folder->fd, OPEN_MODE))
		g_clear_pointer(&folder, folder_destroy);
	return folder;
}

void folder_destroy(struct folder *folder)
{
	if (!folder)
		return;
	unlinkat(folder->fd, SAMPLER_FILE, 0);
	rmdir(folder->path);
	close(folder->fd);
	g_free(folder->path);
	g_free(folder);
}

static bool take_if_abandoned(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_uid == geteuid() &&
	       ((status.st_mode & ALLPERMS) == OPEN_MODE ||
		time(NULL) - status.st_ctime > SECONDS_TO_LOCK) &&
	       !flock(fd, LOCK_EX | LOCK_NB);
}

void folder_adopt_abandoned(const char *parent, GPtrArray *folders)
{
	g_autoptr(GDir) entries = is_safe(parent) ? g_dir_open(parent, 0, NULL) : NULL;
	const char *name;

	while (entries && folders->len < MAX_ADOPTED && (name = g_dir_read_name(entries))) {
		g_autofree char *path = g_build_filename(parent, name, NULL);
		int fd = g_str_has_prefix(name, PREFIX) ? open_folder(path) : -1;

		if (fd < 0)
			continue;
		if (take_if_abandoned(fd))
			g_ptr_array_add(folders, folder_of(path, fd));
		else
			close(fd);
	}
}
