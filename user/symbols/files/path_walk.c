#include "symbols/files/path_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "symbols/files/descriptors.h"

/* Links, and steps up. */
#define MAX_DETOURS 64
#define MAX_MIXED_MOUNTS 256

/* Before Linux 6.8 there is only an ID that later mounts get again. */
#ifndef STATX_MNT_ID_UNIQUE
#define STATX_MNT_ID_UNIQUE 0x4000U
#endif

struct place {
	int handle;
	dev_t device;
	bool is_link, is_remote;
};

/* Overlays in which a file was remote. Their folders look local, but a search asks each layer. */
static _Atomic uint64_t mixed_mounts[MAX_MIXED_MOUNTS];
static atomic_uint mixed_count;

static bool is_mixed(uint64_t mount)
{
	for (unsigned i = 0; i < MIN(mixed_count, MAX_MIXED_MOUNTS); i++)
		if (mixed_mounts[i] == mount)
			return true;
	return false;
}

/*
 * statfs() would ask the server for the file system's type. But ext4, XFS, Btrfs and tmpfs show
 * themselves by supporting `chattr +d`, and any other is only read more slowly. overlayfs passes
 * on what the file's layer supports, and adds `chattr +i`.
 */
static bool is_remote(const struct statx *status)
{
	if (status->stx_attributes_mask & STATX_ATTR_NODUMP)
		return S_ISDIR(status->stx_mode) && is_mixed(status->stx_mnt_id);
	if ((status->stx_attributes_mask & STATX_ATTR_IMMUTABLE) && S_ISREG(status->stx_mode) &&
	    !is_mixed(status->stx_mnt_id))
		mixed_mounts[mixed_count++ % MAX_MIXED_MOUNTS] = status->stx_mnt_id;
	return true;
}

/* Takes over the handle. */
static struct place place_of(int handle)
{
	struct statx status;

	if (shortage_check(handle) < 0)
		return (struct place){.handle = -1};
	if (statx(handle, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MNT_ID_UNIQUE,
		  &status)) {
		close(handle);
		return (struct place){.handle = -1};
	}
	return (struct place){handle, makedev(status.stx_dev_major, status.stx_dev_minor),
			      S_ISLNK(status.stx_mode), is_remote(&status)};
}

static bool is_our_proc(dev_t device)
{
	struct stat proc;

	return !stat("/proc/self", &proc) && proc.st_dev == device;
}

/* Returns a handle or -1. Sets `*must_ask` if that is because the kernel has not cached the way. */
static int step(const struct place *folder, const char *name, bool may_jump, bool *must_ask)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC | O_NOFOLLOW};
	int handle;

	/* A link there leads straight to its file, which may have no path. */
	if (folder->is_remote && may_jump && is_our_proc(folder->device))
		how.flags &= ~O_NOFOLLOW;
	else if (folder->is_remote)
		how.resolve = RESOLVE_CACHED;
	handle = (int)syscall(SYS_openat2, folder->handle, name, &how, sizeof(how));
	*must_ask = handle < 0 && errno == EAGAIN;
	return handle;
}

/* The path with the link's text in place of `names[index]`, or null. */
static char *expand_link(int link, char **names, size_t index)
{
	char target[PATH_MAX] = "";

	if (readlinkat(link, "", target, sizeof(target) - 1) <= 0)
		return NULL;
	g_free(names[index]);
	names[index] = g_strdup(target);
	return g_strjoinv("/", *target == '/' ? names + index : names);
}

/* The path without the ".." at `index`. No name before that is a link. */
static char *resolve_step_up(char **names, size_t index)
{
	g_autoptr(GString) way = g_string_new(NULL);
	g_autofree char *rest = g_strjoinv("/", names + index + 1), *above = NULL;

	for (size_t i = 0; i <= index; i++)
		g_string_append_printf(way, "/%s", names[i]);
	above = g_canonicalize_filename(way->str + strspn(way->str, "/"), "/");
	return g_strconcat(above, "/", rest, NULL);
}

/* The kernel is given one name at a time, and never "..", so nothing leads out of `top`. */
static struct walk_end walk(int top, const char *path, int flags, char **detour)
{
	g_auto(GStrv) names = g_strsplit(path, "/", -1);
	struct place place =
		place_of(top < 0 ? open("/", O_PATH | O_CLOEXEC) : fcntl(top, F_DUPFD_CLOEXEC, 0));
	bool must_ask = false;

	for (size_t i = 0; names[i] && place.handle >= 0; i++) {
		struct place next = {.handle = -1};

		if (!*names[i] || g_str_equal(names[i], "."))
			continue;
		if (g_str_equal(names[i], ".."))
			*detour = resolve_step_up(names, i);
		else
			next = place_of(step(&place, names[i], top < 0, &must_ask));
		if (next.is_link) {
			must_ask = place.is_remote;
			if (!must_ask && (names[i + 1] || !(flags & O_NOFOLLOW)))
				*detour = expand_link(next.handle, names, i);
			close(next.handle);
			next = (struct place){.handle = -1};
		}
		close(place.handle);
		if (must_ask)
			return (struct walk_end){-1, place.device};
		place = next;
	}
	return (struct walk_end){place.handle, place.is_remote ? place.device : 0};
}

struct walk_end path_walk(int top, const char *path, int flags)
{
	g_autofree char *way =
		g_strconcat(top < 0 && *path != '/' ? "/proc/self/cwd/" : "", path, NULL);
	struct walk_end end = {.handle = -1};

	for (int i = 0; way && i < MAX_DETOURS && strlen(way) < PATH_MAX; i++) {
		g_autofree char *taken = g_steal_pointer(&way);

		end = walk(top, taken, flags, &way);
	}
	return end;
}
