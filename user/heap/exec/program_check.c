#include "heap/exec/program_check.h"

#include <errno.h>
#include <linux/binfmts.h>
#include <string.h>

#include "heap/exec/elf_check.h"
#include "heap/exec/files.h"

#define MAX_INTERPRETERS 4
#define PROFILES "/etc/apparmor.d/"

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* The last two lead to descriptors, which may have changed by the exec as well. */
static bool is_same_for_child(const char *path)
{
	return path[0] == '/' && !starts_with(path, "/proc/") && !starts_with(path, "/dev/fd/");
}

static enum sampling check_mode(const char *path, struct file_identity *identity)
{
	long result = SYSTEM_CALL(SYS_faccessat, AT_FDCWD, path, X_OK);
	struct stat status;

	if (result == -ENOENT || result == -ENOTDIR || result == -EACCES)
		return SAMPLING_NONE;
	if (result || !path_status(path, &status))
		return SAMPLING_UNSURE;
	if (!S_ISREG(status.st_mode))
		return SAMPLING_NONE;
	*identity = identity_of(&status);
	result = SYSTEM_CALL(SYS_getxattr, path, "security.capability", NULL, 0);
	if (result >= 0 || status.st_mode & (S_ISUID | S_ISGID))
		return SAMPLING_PRIVILEGED;
	return result == -ENODATA || result == -EOPNOTSUPP ? SAMPLING_ON : SAMPLING_UNSURE;
}

/*
 * An AppArmor profile would forbid the program to load the library. Only root can list them, but
 * each one's file is named after the program: /usr/bin/man has usr.bin.man, or just man.
 */
__attribute__((noinline)) static enum sampling check_name(int fd)
{
	char link[DESCRIPTOR_PATH_BYTES], profile[256] = PROFILES;
	char *path = profile + strlen(PROFILES), *name;

	descriptor_path(link, fd);
	if (SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, link, path, sizeof(profile) - sizeof(PROFILES)) <=
	    0)
		return SAMPLING_UNSURE;
	name = strrchr(path, '/');
	if (!name++)
		return SAMPLING_UNSURE;
	if (!strcmp(name, "valgrind") || !strcmp(name, "valgrind.bin"))
		return SAMPLING_INSTRUMENTED;
	for (char *slash = path + 1; (slash = strchr(slash, '/'));)
		*slash = '.';
	if (path_exists(profile))
		return SAMPLING_UNSURE;
	memmove(path, name, strlen(name) + 1);
	return path_exists(profile) ? SAMPLING_UNSURE : SAMPLING_ON;
}

/* Sets `interpreter` to a path in `line` if it is a script. */
static enum sampling check_contents(int fd, struct file_identity loader, char line[BINPRM_BUF_SIZE],
				    const char **interpreter)
{
	ssize_t length = file_read_at(fd, line, BINPRM_BUF_SIZE - 1, 0);
	char *start, *end;

	if (length < 2 || line[0] != '#' || line[1] != '!')
		return elf_check(fd, loader);
	line[length] = '\0';
	start = line + 2 + strspn(line + 2, " \t");
	end = start + strcspn(start, " \t\n");
	if (end == start || end == &line[BINPRM_BUF_SIZE - 1])
		return SAMPLING_UNSURE;
	*end = '\0';
	*interpreter = start;
	return SAMPLING_ON;
}

/* Replaces `path` by that of its interpreter, or null. */
static enum sampling check_file(const char **path, struct file_identity loader,
				char line[BINPRM_BUF_SIZE])
{
	struct file_identity identity;
	enum sampling verdict = check_mode(*path, &identity);
	bool borrowed;
	int fd;

	if (verdict != SAMPLING_ON)
		return verdict;
	/* Run directly, the loader runs a program that is only an argument to us. */
	fd = is_same_file(identity, loader) ? -1 : file_borrow_or_open(*path, identity, &borrowed);
	if (fd < 0)
		return SAMPLING_UNSURE;
	*path = NULL;
	verdict = check_name(fd);
	if (verdict == SAMPLING_ON)
		verdict = check_contents(fd, loader, line, path);
	if (!borrowed)
		file_close(fd);
	return verdict;
}

enum sampling program_check(const char *path, bool may_move, struct file_identity loader)
{
	char line[BINPRM_BUF_SIZE];

	for (int depth = 0; depth <= MAX_INTERPRETERS; depth++) {
		enum sampling verdict;

		if (may_move && !is_same_for_child(path))
			break;
		verdict = check_file(&path, loader, line);
		/* A search that passed over a bad interpreter would have to guess the errno. */
		if (verdict == SAMPLING_NONE && depth)
			break;
		if (verdict != SAMPLING_ON || !path)
			return verdict;
	}
	return SAMPLING_UNSURE;
}
