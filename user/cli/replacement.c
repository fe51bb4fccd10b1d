#include "cli/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/destination.h"
#include "text/error.h"

#define ACL_NAME "system.posix_acl_access"

typedef struct destination Destination;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Destination, destination_clear)

static bool refuse(const char *path, const char *reason, GError **error)
{
	return report_fail(error, "cannot replace %s: %s. Write a copy with -o.", path, reason);
}

bool copy_access(int model, int fd)
{
	char acl[XATTR_SIZE_MAX];
	ssize_t size = fgetxattr(model, ACL_NAME, acl, XATTR_SIZE_MAX);
	struct stat wanted, own;

	if (fstat(model, &wanted) || fstat(fd, &own))
		return false;
	/* Some file systems have one owner for all files, and refuse any change. */
	if ((own.st_uid != wanted.st_uid || own.st_gid != wanted.st_gid) &&
	    fchown(fd, wanted.st_uid, wanted.st_gid))
		return false;
	if (size > 0)
		return !fsetxattr(fd, ACL_NAME, acl, size, 0);
	fremovexattr(fd, ACL_NAME); /* what the folder has passed on */
	return own.st_mode == wanted.st_mode || !fchmod(fd, wanted.st_mode & 0777);
}

static bool find(struct destination *dest, const char *path, int original, GError **error)
{
	struct stat file;

	if (!destination_find(dest, path) || fstat(original, &file))
		return refuse(path, destination_failure(dest), error);
	if (dest->exists && S_ISDIR(dest->status.st_mode))
		return refuse(path, "it is a folder of segments", error);
	if (!dest->exists || !is_same_file(&dest->status, &file))
		return refuse(path, "that name is not the trace's own", error);
	if (flock(original, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK)
		return refuse(path, "it is still being recorded", error);
	return true;
}

bool replacement_check(const char *path, const struct amendment *amendment, GError **error)
{
	g_auto(Destination) dest = {0};

	return find(&dest, path, amendment_original(amendment), error) &&
	       (amendment_is_current(amendment) ||
		refuse(path, "it was being recorded until a moment ago", error));
}

static bool write_and_rename(const char *path, const struct destination *dest,
			     struct amendment *amendment, GError **error)
{
	g_autofree char *name = g_strdup_printf(".rssblame-%08x", g_random_int());
	int fd = openat(dest->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	const char *failure = NULL;

	if (fd < 0)
		return refuse(path, g_strerror(errno), error);
	if (!copy_access(amendment_original(amendment), fd))
		failure = "its owner and mode cannot be kept";
	else if (!amendment_write(amendment, fd) || fsync(fd) ||
		 renameat(dest->folder, name, dest->folder, dest->name))
		failure = g_strerror(errno);
	close(fd);
	if (failure)
		unlinkat(dest->folder, name, 0);
	return !failure || refuse(path, failure, error);
}

bool replacement_write(const char *path, struct amendment *amendment, GError **error)
{
	g_auto(Destination) dest = {0};
	sigset_t all, before;
	bool is_written;

	if (!find(&dest, path, amendment_original(amendment), error))
		return false;
	/* So that no half of a copy stays behind. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	is_written = write_and_rename(path, &dest, amendment, error);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return is_written;
}
