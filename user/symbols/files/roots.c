#include "symbols/files/roots.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "symbols/files/descriptors.h"

#define MAX_ROOTS 128

struct root {
	struct root_set *set;
	unsigned references;
	int fd;
	struct statx identity;
};

struct root_set {
	struct statx own;
	GPtrArray *roots;
	unsigned max_open;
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

struct root_set *root_set_create(unsigned descriptors)
{
	struct root_set *set = g_new0(struct root_set, 1);

	identify(AT_FDCWD, "/", &set->own);
	set->roots = g_ptr_array_new();
	set->max_open = descriptors;
	return set;
}

void root_set_destroy(struct root_set *set)
{
	if (!set)
		return;
	g_ptr_array_unref(set->roots);
	g_free(set);
}

static int open_root_of(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/root", pid);

	return shortage_check(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

/* Keeps `fd` only in a root that is new. */
static struct root *intern_root(struct root_set *set, int fd)
{
	struct root found = {.set = set, .references = 1, .fd = fd};

	if (!identify(fd, "", &found.identity) || same_directory(&found.identity, &set->own))
		return NULL;
	for (guint i = 0; i < set->roots->len; i++) {
		struct root *known = set->roots->pdata[i];

		if (same_directory(&known->identity, &found.identity))
			return root_ref(known);
	}
	if (set->roots->len == MAX_ROOTS)
		return NULL;
	if (set->roots->len == set->max_open) {
		shortage_note(EMFILE);
		return NULL;
	}

	struct root *root = g_memdup2(&found, sizeof(found));

	g_ptr_array_add(set->roots, root);
	return root;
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
	return root;
}

const GPtrArray *root_set_all(const struct root_set *set)
{
	return set->roots;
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
	g_ptr_array_remove_fast(root->set->roots, root);
	close(root->fd);
	g_free(root);
}

int root_open(const struct root *root, const char *path, int flags, struct stat *status)
{
	struct open_how how = {.flags = flags | O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
	int handle = root ? (int)syscall(SYS_openat2, root->fd, path, &how, sizeof(how))
			  : open(path, (int)how.flags);

	return open_if_regular(handle, status);
}
