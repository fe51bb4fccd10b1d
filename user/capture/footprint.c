#include "capture/footprint.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "control.h"
#include "memo.h"

/* The ring takes about a 32nd of the memory, the memo and the tables of spaces a 128th. */
enum { RING_SHARE = 32, MEMO_SHARE = 128, SPACES_SHARE = 128 };
enum { LEAST_RING = 1 << 20, MOST_RING = 64 << 20, LEAST_MEMO_NODES = 4096, LEAST_SPACES = 1024 };
/* The entries of one space in the tracer's maps, roughly. */
enum { SPACE_BYTES = 224, SPACE_BYTES_PER_CPU = 16 };

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define OOM_ADJUSTMENT "/proc/self/oom_score_adj"
/* Not -1000: a recorder that takes nine tenths of the memory itself should die. */
#define PROTECTED (-900)

/* The lowest limit of a cgroup and those above it. In a container, only the top may be mounted. */
static uint64_t lowest_limit(const char *mount, const char *cgroup, const char *file)
{
	g_autofree char *folder = g_strdup(cgroup);
	uint64_t lowest = UINT64_MAX;

	for (char *end = folder + strlen(folder); end; end = strrchr(folder, '/')) {
		g_autofree char *path = NULL, *text = NULL;

		*end = '\0';
		path = g_build_filename(mount, folder, file, NULL);
		if (g_file_get_contents(path, &text, NULL, NULL) && g_ascii_isdigit(*text))
			lowest = MIN(lowest, g_ascii_strtoull(text, NULL, 10));
	}
	return lowest;
}

/* A line of /proc/self/cgroup is NUMBER:CONTROLLERS:PATH, with no controllers for version 2. */
static uint64_t limit_in_hierarchy(const char *line)
{
	g_auto(GStrv) fields = g_strsplit(line, ":", 3);

	if (g_strv_length(fields) < 3)
		return UINT64_MAX;
	if (!strcmp(fields[1], "memory"))
		return lowest_limit(CGROUP_MOUNT "/memory", fields[2], "memory.limit_in_bytes");
	return *fields[1] ? UINT64_MAX : lowest_limit(CGROUP_MOUNT, fields[2], "memory.max");
}

uint64_t footprint_memory_limit(void)
{
	uint64_t memory = (uint64_t)get_phys_pages() * getpagesize();
	g_autofree char *text = NULL;
	g_auto(GStrv) lines = NULL;

	if (!g_file_get_contents("/proc/self/cgroup", &text, NULL, NULL))
		return memory;
	lines = g_strsplit(text, "\n", -1);
	for (char **line = lines; *line; line++) {
		uint64_t limit = limit_in_hierarchy(*line);

		memory = MIN(memory, limit);
	}
	return memory;
}

static uint32_t power_of_two_within(uint64_t room, uint32_t least, uint32_t most)
{
	return 1U << (g_bit_storage(CLAMP(room, least, most)) - 1);
}

uint32_t footprint_ring_size(uint64_t memory)
{
	uint64_t share = memory / RING_SHARE;

	/* The kernel keeps some for itself, which should not halve the ring of a 2 GiB machine. */
	return power_of_two_within(share + share / 4, LEAST_RING, MOST_RING);
}

uint32_t footprint_memo_nodes(uint64_t memory)
{
	return power_of_two_within(memory / MEMO_SHARE / sizeof(struct memo_node), LEAST_MEMO_NODES,
				   MEMO_MAX_NODES);
}

uint32_t footprint_space_count(uint64_t memory, unsigned cpus)
{
	uint64_t each = SPACE_BYTES + (uint64_t)cpus * SPACE_BYTES_PER_CPU;

	return power_of_two_within(memory / SPACES_SHARE / each, LEAST_SPACES, MAX_SPACES);
}

void footprint_protect(void)
{
	int fd = open(OOM_ADJUSTMENT, O_RDWR | O_CLOEXEC);
	char now[16] = "";

	if (read(fd, now, sizeof(now) - 1) > 0 && g_ascii_strtoll(now, NULL, 10) > PROTECTED)
		dprintf(fd, "%d", PROTECTED);
	close(fd);
}
