#include "symbols/files/mapped_file.h"

#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_VDSO_SIZE 65536

bool mapping_is_vdso(const struct code_mapping *mapping)
{
	return g_str_equal(mapping->path, "[vdso]");
}

/* A process can alter its vDSO, so ours or the kernel's image is used. */
static int copy_vdso(const struct code_mapping *mapping, const struct code_owner *owner)
{
	const void *bytes =
		owner->is_32_bit ? owner->vdso : GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
	ssize_t size = MIN(mapping->end - mapping->start,
			   owner->is_32_bit ? owner->vdso_size : MAX_VDSO_SIZE);
	int fd = bytes ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	/* The mapping may claim to be larger than the image, so a short write is no failure. */
	if (fd >= 0 && write(fd, bytes, size) <= 0) {
		close(fd);
		return -1;
	}
	return fd;
}

static int open_if_same(const struct root *root, const char *path,
			const struct code_mapping *mapping, bool by_name)
{
	struct stat status;
	int fd = root_open(root, path, 0, &status);

	if (fd < 0)
		return -1;

	int64_t modified = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;

	/*
	 * overlayfs may put a layer's number in the inode's upper bits. A file that was deleted and
	 * built again often has its old name, inode and size.
	 */
	if ((uint32_t)status.st_ino == (uint32_t)mapping->inode &&
	    (uint64_t)status.st_size == mapping->size &&
	    (!by_name || modified == mapping->modified))
		return fd;
	close(fd);
	return -1;
}

int mapped_file_open(const struct code_mapping *mapping, const struct code_view *view,
		     const struct root_set *roots, struct root **root)
{
	*root = view->root;
	if (mapping_is_vdso(mapping))
		return copy_vdso(mapping, &view->owner);

	g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
						view->owner.pid, mapping->start, mapping->end);
	g_autofree char *program = g_strdup_printf("/proc/%d/exe", view->owner.pid);
	int fd = open_if_same(NULL, link, mapping, false);

	if (fd < 0)
		fd = open_if_same(view->root, mapping->path, mapping, true);
	if (fd < 0)
		fd = open_if_same(NULL, program, mapping, false);
	/* A process that is gone has no root, but those who started it usually live on. */
	for (const GList *other = roots->roots.head; fd < 0 && other; other = other->next) {
		fd = open_if_same(other->data, mapping->path, mapping, true);
		if (fd >= 0)
			*root = other->data;
	}
	/* A chroot's files have paths from our root, but its debug files are its own. */
	if (fd < 0)
		fd = open_if_same(NULL, mapping->path, mapping, true);
	/* If we are in a chroot, another mount namespace's paths begin with the way to it. */
	for (const char *rest = mapping->path; fd < 0 && *rest && (rest = strchr(rest + 1, '/'));)
		fd = open_if_same(NULL, rest, mapping, true);
	return fd;
}
