#include "cli/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/errors.h"
#include "cli/output.h"

#define MAX_LINKS 40

struct walk {
	int folder;
	char *rest;
	int links;
	bool met_stranger;
};

static bool is_trusted(uid_t owner)
{
	return owner == 0 || owner == geteuid();
}

static bool follow(struct walk *walk, int link, uid_t owner)
{
	g_autofree char *rest = walk->rest;
	char target[PATH_MAX] = "";

	walk->met_stranger = !is_trusted(owner);
	walk->rest = NULL;
	errno = ELOOP;
	if (walk->met_stranger || ++walk->links > MAX_LINKS ||
	    readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return false;
	walk->rest = g_strconcat(target, "/", rest, NULL);
	return true;
}

/* Each component is opened before it is judged, so that it cannot be swapped in between. */
static bool step(struct walk *walk)
{
	g_autofree char *path = walk->rest;
	size_t length = MAX(strcspn(path, "/"), 1);
	g_autofree char *name = g_strndup(path, length);
	int next = openat(walk->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	bool stepped;

	walk->rest = g_strdup(path + length + strspn(path + length, "/"));
	if (next < 0 || fstat(next, &status))
		return false;
	if (S_ISLNK(status.st_mode))
		stepped = follow(walk, next, status.st_uid);
	else
		stepped = dup3(next, walk->folder, O_CLOEXEC) >= 0;
	close(next);
	return stepped;
}

static int create_in(int folder, const char *name, bool *is_file)
{
	g_autofree char *old = g_strconcat(name, ".old", NULL);
	struct stat status;
	bool exists = !fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW);

	*is_file = !exists || S_ISREG(status.st_mode) || S_ISLNK(status.st_mode) ||
		   (!S_ISDIR(status.st_mode) && !is_trusted(status.st_uid));
	if (!*is_file)
		return openat(folder, name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
	if (exists && renameat(folder, name, folder, old))
		return -1;
	return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

int trace_file_create(const char *path, bool *is_file, GError **error)
{
	g_autofree char *name = g_path_get_basename(path);
	struct walk walk = {open(".", O_PATH | O_CLOEXEC), g_path_get_dirname(path), 0, false};
	bool found = true;
	int fd = -1;

	while (found && *walk.rest)
		found = step(&walk);
	if (found)
		fd = create_in(walk.folder, g_str_has_suffix(path, "/") ? "." : name, is_file);
	if (fd < 0)
		recorder_fail(error, "cannot write %s: %s. Choose another place with -o.", path,
			      walk.met_stranger ? "a symbolic link on the way is not root's"
						: g_strerror(errno));
	else if (*is_file)
		give_to_sudo_user(fd);
	close(walk.folder);
	g_free(walk.rest);
	return fd;
}
