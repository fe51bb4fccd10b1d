#include "symbols/files/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A quarter of the mappings that a process may have by default. */
#define MAX_PARKED 16384

static unsigned parked_count;
static atomic_int shortage;

GArray *list_numbers(const char *path)
{
	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	for (const char *name; folder && (name = g_dir_read_name(folder));)
		if (g_ascii_isdigit(*name))
			g_array_append_val(numbers, (int){(int)g_ascii_strtoll(name, NULL, 10)});
	return numbers;
}

unsigned descriptors_left(void)
{
	g_autoptr(GArray) used = list_numbers("/proc/self/fd");
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	return used->len ? MIN(limit.rlim_cur - MIN(limit.rlim_cur, used->len), G_MAXUINT) : 0;
}

int shortage_check(int fd)
{
	if (fd < 0 && (errno == EMFILE || errno == ENFILE))
		shortage_note(errno);
	return fd;
}

int open_below(int top, const char *path, int flags)
{
	struct open_how how = {.flags = flags | O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};

	return top < 0 ? open(path, (int)how.flags)
		       : (int)syscall(SYS_openat2, top, path, &how, sizeof(how));
}

int open_if_regular(int handle, struct stat *status)
{
	int fd = -1;

	if (shortage_check(handle) < 0)
		return -1;
	/* Files in /proc, some of which block or lose data when read, have a size of 0. */
	if (fstat(handle, status) == 0 && S_ISREG(status->st_mode) && status->st_size > 0) {
		g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);

		fd = shortage_check(open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	}
	close(handle);
	return fd;
}

void *file_park(int fd)
{
	void *parked = parked_count < MAX_PARKED ? mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0)
						 : MAP_FAILED;

	close(fd);
	if (parked == MAP_FAILED)
		return NULL;
	parked_count++;
	return parked;
}

int file_unpark(void **parked)
{
	uintptr_t start = (uintptr_t)*parked;
	g_autofree char *link =
		g_strdup_printf("/proc/self/map_files/%lx-%lx", start, start + getpagesize());
	struct stat status;
	int fd = start ? open_if_regular(open(link, O_PATH | O_CLOEXEC), &status) : -1;

	file_drop_parked(parked);
	return fd;
}

void file_drop_parked(void **parked)
{
	if (!*parked)
		return;
	munmap(*parked, 1);
	*parked = NULL;
	parked_count--;
}

void shortage_note(int cause)
{
	shortage = cause;
}

int shortage_cause(void)
{
	return shortage;
}
