#include "symbols/files/roots.h"

#include <fcntl.h>
#include <unistd.h>

#include "symbols/files/descriptors.h"
#include "symbols/files/path_walk.h"
#include "symbols/files/proc.h"
#include "symbols/files/remote.h"

#define MAX_ROOTS 128

struct root {
	struct root_set *set;
	unsigned references;
	int fd;
	struct statx identity;
};

static bool identify(int directory, const char *path, struct statx *identity)
{
	return !statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
		      identity);
}

static bool same_directory(const struct statx *a, const struct statx *b)
{
	return a->stx_mnt_id == b->stx_mnt_id && a->stx_ino == b->stx_ino;
}

void root_set_init(struct root_set *set, unsigned descriptors)
{
	*set = (struct root_set){.max_open = descriptors};
	identify(AT_FDCWD, "/", &set->own);
}

static int open_root_of(pid_t pid)
{
	g_autofree char *path = proc_path(pid, "root");

	return path ? shortage_check(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) : -1;
}

/* Keeps `fd` only in a root that is new. */
static struct root *intern_root(struct root_set *set, int fd)
{
	struct root found = {.set = set, .references = 1, .fd = fd};

	if (!identify(fd, "", &found.identity) || same_directory(&found.identity, &set->own))
		return NULL;
	for (GList *link = set->roots.head; link; link = link->next) {
		struct root *known = link->data;

		if (same_directory(&known->identity, &found.identity))
			return root_ref(known);
	}
	if (set->roots.length == MAX_ROOTS)
		return NULL;
	if (set->roots.length == set->max_open) {
		shortage_note(EMFILE);
		return NULL;
	}
	g_queue_push_tail(&set->roots, g_memdup2(&found, sizeof(found)));
	return set->roots.tail->data;
}

/* If the root is an overlay with a remote layer, that must be known before its /tmp is searched. */
static void look_at_program(pid_t pid)
{
	g_autofree char *path = proc_path(pid, "exe");
	int handle = path ? path_walk(-1, path, 0).handle : -1;

	if (handle >= 0)
		close(handle);
}

struct root *root_set_lookup(struct root_set *set, pid_t pid, pid_t parent_pid)
{
	int fd = open_root_of(pid);
	struct root *root;

	if (fd < 0)
		fd = open_root_of(parent_pid);
	if (fd < 0)
		return NULL;
	root = intern_root(set, fd);
	if (!root || root->fd != fd)
		close(fd);
	else
		look_at_program(pid);
	return root;
}

struct root *root_ref(struct root *root)
{
	if (root)
		root->references++;
	return root;
}

void root_unref(struct root *root)
{
	if (!root || --root->references)
		return;
	g_queue_remove(&root->set->roots, root);
	close(root->fd);
	g_free(root);
}

int root_open(const struct root *root, const char *path, int flags, struct stat *status)
{
	return open_if_regular(open_below(root ? root->fd : -1, path, flags), status);
}

int root_open_guarded(const struct root *root, const char *path, int flags, struct stat *status)
{
	if (!remote_is_started())
		return root_open(root, path, flags, status);

	int top = root ? root->fd : -1, fd;
	struct walk_end end = path_walk(top, path, flags);

	if (!end.remote)
		return end.handle < 0 ? -1 : open_if_regular(end.handle, status);
	if (end.handle < 0)
		return remote_open(end.remote, top, path, flags, status);
	fd = remote_open(end.remote, end.handle, "", 0, status);
	close(end.handle);
	return fd;
}
