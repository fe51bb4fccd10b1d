#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40

static bool is_trusted(uid_t owner)
{
	return owner == 0 || owner == geteuid();
}

/* The text of a link such as /proc/self/fd/1 need not be a path. Only the kernel can follow it. */
static bool is_in_proc(int folder)
{
	struct statfs system;

	return !fstatfs(folder, &system) && system.f_type == PROC_SUPER_MAGIC;
}

static void replace_name(struct destination *dest, char *name)
{
	g_free(dest->name);
	dest->name = name;
}

static bool follow(struct destination *dest, int link, const char *rest)
{
	char target[PATH_MAX] = "";

	dest->met_foreign_link = !is_trusted(dest->status.st_uid);
	errno = ELOOP;
	if (dest->met_foreign_link || ++dest->links > MAX_LINKS)
		return false;
	dest->arrived = !*rest && is_in_proc(dest->folder);
	if (dest->arrived)
		return true;
	if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return false;
	replace_name(dest, g_strconcat(target, rest, NULL));
	return true;
}

static bool enter(struct destination *dest, int folder, const char *rest)
{
	rest += strspn(rest, "/");
	replace_name(dest, g_strdup(*rest ? rest : "."));
	return dup3(folder, dest->folder, O_CLOEXEC) >= 0;
}

/* Each component is opened before it is judged, so that it cannot be swapped in between. */
static bool step(struct destination *dest)
{
	bool is_root = *dest->name == '/';
	const char *rest = dest->name + strcspn(dest->name, "/");
	g_autofree char *name = g_strndup(dest->name, is_root ? 1 : rest - dest->name);
	int next = openat(dest->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	bool stepped = true;

	dest->exists = next >= 0 && !fstat(next, &dest->status);
	if (!dest->exists)
		stepped = dest->arrived = errno == ENOENT && *name && !*rest;
	else if (S_ISLNK(dest->status.st_mode) && (*rest || is_trusted(dest->status.st_uid)))
		stepped = follow(dest, next, rest);
	else if (*rest)
		stepped = enter(dest, next, rest);
	else
		dest->arrived = true;
	if (next >= 0)
		close(next);
	return stepped;
}

bool destination_find(struct destination *dest, const char *path)
{
	destination_clear(dest);
	dest->name = g_strdup(path);
	dest->folder = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
	while (dest->folder >= 0 && step(dest))
		if (dest->arrived)
			return true;
	return false;
}

void destination_clear(struct destination *dest)
{
	if (dest->name && dest->folder >= 0)
		close(dest->folder);
	g_free(dest->name);
	*dest = (struct destination){0};
}

bool destination_is_stream(const struct destination *dest)
{
	mode_t mode = dest->status.st_mode;

	return dest->exists && !S_ISREG(mode) && !S_ISDIR(mode) &&
	       (S_ISCHR(mode) || is_trusted(dest->status.st_uid));
}

int destination_open_stream(const struct destination *dest)
{
	int flags = O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC;

	return openat(dest->folder, dest->name,
		      flags | (is_in_proc(dest->folder) ? 0 : O_NOFOLLOW));
}

bool destination_take_free_name(const struct destination *dest, const char *file)
{
	/* NFS knows no flags. */
	return !renameat2(dest->folder, file, dest->folder, dest->name, RENAME_NOREPLACE) ||
	       (errno == EINVAL && !renameat(dest->folder, file, dest->folder, dest->name));
}

const char *destination_failure(const struct destination *dest)
{
	return dest->met_foreign_link ? "a symbolic link on the way is another user's"
				      : g_strerror(errno);
}
