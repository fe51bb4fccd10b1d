/* Processes that share a cgroup. */
#include "support/workload.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

WRITER(writer)

static void set(const char *path, const char *value)
{
	int fd = open(path, O_WRONLY);

	MUST(write(fd, value, strlen(value)) > 0 && close(fd) == 0);
}

SCENARIO(neighbour)
{
	writer(area(8 * MIB), 8 * MIB);
	hold("settled");
	pause();
}

/* The argument is the cgroup.procs to enter. The test has mounted a tmpfs on `memory`. */
SCENARIO(filler)
{
	set(argument(0), "0");
	set("/proc/self/oom_score_adj", "1000");
	writer(area(4 * MIB), 4 * MIB);
	MUST(fsync(data_file(12 * MIB)) == 0);
	MUST(fallocate(creat("memory/spool", S_IRUSR), 0, 0, 32 * MIB) == 0);
	hold("filled");
	for (;;)
		writer(area(MIB), MIB);
}
