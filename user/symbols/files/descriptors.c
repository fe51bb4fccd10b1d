#include "symbols/files/descriptors.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "symbols/files/roots.h"

/* A quarter of the mappings that a process may have by default. */
#define MAX_PARKED 16384

static unsigned parked_count;
static atomic_int shortage;

unsigned descriptors_left(void)
{
	g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	while (directory && limit.rlim_cur && g_dir_read_name(directory))
		limit.rlim_cur--;
	return directory ? MIN(limit.rlim_cur, G_MAXUINT) : 0;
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
	int fd = start ? root_open(NULL, link, 0, &status) : -1;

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
