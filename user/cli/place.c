#include "cli/place.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40

/* The place's `name` is what remains of the path. */
struct walk {
	struct place *place;
	int links;
	bool arrived;
};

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

static void replace_name(struct place *place, char *name)
{
	g_free(place->name);
	place->name = name;
}

static bool follow(struct walk *walk, int link, const char *rest)
{
	struct place *place = walk->place;
	char target[PATH_MAX] = "";

	place->met_stranger = !is_trusted(place->status.st_uid);
	errno = ELOOP;
	if (place->met_stranger || ++walk->links > MAX_LINKS)
		return false;
	walk->arrived = !*rest && is_in_proc(place->folder);
	if (walk->arrived)
		return true;
	if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return false;
	replace_name(place, g_strconcat(target, rest, NULL));
	return true;
}

static bool enter(struct place *place, int folder, const char *rest)
{
	rest += strspn(rest, "/");
	replace_name(place, g_strdup(*rest ? rest : "."));
	return dup3(folder, place->folder, O_CLOEXEC) >= 0;
}

/* Each component is opened before it is judged, so that it cannot be swapped in between. */
static bool step(struct walk *walk)
{
	struct place *place = walk->place;
	bool is_root = *place->name == '/';
	const char *rest = place->name + strcspn(place->name, "/");
	g_autofree char *name = g_strndup(place->name, is_root ? 1 : rest - place->name);
	int next = openat(place->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	bool stepped = true;

	place->exists = next >= 0 && !fstat(next, &place->status);
	if (!place->exists)
		stepped = walk->arrived = errno == ENOENT && *name && !*rest;
	else if (S_ISLNK(place->status.st_mode) && (*rest || is_trusted(place->status.st_uid)))
		stepped = follow(walk, next, rest);
	else if (*rest)
		stepped = enter(place, next, rest);
	else
		walk->arrived = true;
	if (next >= 0)
		close(next);
	return stepped;
}

bool place_find(struct place *place, const char *path)
{
	struct walk walk = {.place = place};

	place_clear(place);
	place->name = g_strdup(path);
	place->folder = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
	while (place->folder >= 0 && step(&walk))
		if (walk.arrived)
			return true;
	return false;
}

void place_clear(struct place *place)
{
	if (place->name && place->folder >= 0)
		close(place->folder);
	g_free(place->name);
	*place = (struct place){0};
}

bool place_is_stream(const struct place *place)
{
	mode_t mode = place->status.st_mode;

	return place->exists && !S_ISREG(mode) && !S_ISDIR(mode) &&
	       (S_ISCHR(mode) || is_trusted(place->status.st_uid));
}

int place_open_stream(const struct place *place)
{
	int flags = O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC;

	return openat(place->folder, place->name,
		      flags | (is_in_proc(place->folder) ? 0 : O_NOFOLLOW));
}

bool place_take_free_name(const struct place *place, const char *file)
{
	/* NFS knows no flags. */
	return !renameat2(place->folder, file, place->folder, place->name, RENAME_NOREPLACE) ||
	       (errno == EINVAL && !renameat(place->folder, file, place->folder, place->name));
}

const char *place_failure(const struct place *place)
{
	return place->met_stranger ? "a symbolic link on the way is another user's"
				   : g_strerror(errno);
}
