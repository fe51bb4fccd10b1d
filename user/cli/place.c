#include "cli/place.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40

/* The place's `name` is what remains of the path. */
struct walk {
	struct place *place;
	enum last_link last;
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
	else if (S_ISLNK(place->status.st_mode) && (*rest || walk->last == FOLLOW_LAST_LINK))
		stepped = follow(walk, next, rest);
	else if (*rest)
		stepped = enter(place, next, rest);
	else
		walk->arrived = true;
	if (next >= 0)
		close(next);
	return stepped;
}

bool place_find(struct place *place, const char *path, enum last_link last)
{
	struct walk walk = {.place = place, .last = last};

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

bool place_is_own_special(const struct place *place)
{
	return place->exists && !S_ISREG(place->status.st_mode) && is_trusted(place->status.st_uid);
}

int place_overwrite(const struct place *place)
{
	int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;

	return openat(place->folder, place->name,
		      flags | (is_in_proc(place->folder) ? 0 : O_NOFOLLOW), 0666);
}

static bool id_from_environment(const char *name, guint64 *id)
{
	const char *text = g_getenv(name);

	return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

static void give_to_sudo_user(int fd)
{
	guint64 uid, gid;

	if (geteuid() || !id_from_environment("SUDO_UID", &uid) ||
	    !id_from_environment("SUDO_GID", &gid))
		return;
	/* Some file systems have no owners. The file is still good there. */
	if (fchown(fd, uid, gid))
		g_debug("cannot give the file to user %u: %s", (unsigned)uid, g_strerror(errno));
}

int place_create(const struct place *place, const char *name, mode_t mode)
{
	int fd = openat(place->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd >= 0)
		give_to_sudo_user(fd);
	return fd;
}

const char *place_failure(const struct place *place)
{
	return place->met_stranger ? "a symbolic link on the way is another user's"
				   : g_strerror(errno);
}
