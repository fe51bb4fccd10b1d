#include "symbols/files/proc.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "symbols/files/descriptors.h"
#include "symbols/files/remote.h"

bool proc_is_ours(void)
{
	static pid_t self; /* as /proc numbers us. After a fork it is read again. */

	if (self != getpid()) {
		g_autofree char *link = g_file_read_link("/proc/self", NULL);

		self = link ? (pid_t)g_ascii_strtoll(link, NULL, 10) : 0;
	}
	return self == getpid();
}

char *proc_path(pid_t pid, const char *name)
{
	return proc_is_ours() ? g_strdup_printf("/proc/%d/%s", pid, name) : NULL;
}

/* The courier looks for a region that is never there. The process stands in for a device. */
bool proc_is_locked(pid_t pid)
{
	g_autofree char *path = proc_path(pid, "map_files/0-0");
	dev_t device = makedev(G_MAXUINT, pid);
	struct stat status;

	return path && remote_is_started() && remote_open(device, -1, path, 0, &status) < 0 &&
	       remote_is_down(device);
}

int proc_open_memory(pid_t pid)
{
	g_autofree char *path = proc_path(pid, "mem");

	return path && !proc_is_locked(pid) ? shortage_check(open(path, O_RDONLY | O_CLOEXEC)) : -1;
}

uint64_t proc_own_frame(uint64_t address)
{
	int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t entry;

	if (fd < 0)
		return 0;
	if (pread(fd, &entry, sizeof(entry), (off_t)(address / getpagesize() * sizeof(entry))) <= 0)
		entry = 0;
	close(fd);
	return entry & PAGEMAP_FRAME;
}
