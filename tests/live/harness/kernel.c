#include "live.h"

#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define TABLE_PAGES 512
#define SWAP_TYPES 32
/* Swap files count up from 0. Markers, which have a few flags in place of a frame, are up here too.
 */
#define FIRST_PSEUDO_SWAP_TYPE 20
#define MARKER_FLAGS 7
#define FLAG(name) (UINT64_C(1) << KPF_##name)

/* The first thread of a process whose state is none of `states`, or 0. */
static pid_t thread_not_in(pid_t pid, const char *states)
{
	g_autoptr(GDir) threads = g_dir_open(text("/proc/%d/task", pid), 0, NULL);
	const char *name;

	while (threads && (name = g_dir_read_name(threads))) {
		pid_t tid = g_ascii_strtoll(name, NULL, 10);

		if (!strchr(states, kernel_state(tid)))
			return tid;
	}
	return 0;
}

static const char *memory_path(pid_t pid, const char *name)
{
	/* An exiting leader lets go of the memory, and of this link, before it shows as dead. */
	bool leads = g_file_test(text("/proc/%d/exe", pid), G_FILE_TEST_EXISTS);

	if (!leads)
		AWAIT(kernel_state(pid) == 'Z');
	return text("/proc/%d/%s", leads ? pid : thread_not_in(pid, "Z"), name);
}

const char *kernel_file(pid_t pid, const char *name)
{
	return read_file(memory_path(pid, name));
}

/* Compaction takes a page out of the tables while it moves it. It is resident all along. */
static bool is_migrating(uint64_t entry)
{
	return entry & PAGEMAP_SWAPPED && entry % SWAP_TYPES >= FIRST_PSEUDO_SWAP_TYPE &&
	       (entry & PAGEMAP_FRAME) / SWAP_TYPES > MARKER_FLAGS;
}

/* Adds nothing, and fails, if a page moved meanwhile. */
static bool count_table(int pagemap, int page_flags, uint64_t page, size_t count, uint64_t excluded,
			int64_t *bytes)
{
	uint64_t entries[TABLE_PAGES], again[TABLE_PAGES], flags;
	int64_t found = 0;

	assert_int_equal(pread(pagemap, entries, count * 8, page * 8), count * 8);
	for (size_t i = 0; i < count; i++) {
		if (is_migrating(entries[i]))
			return false;
		if (!(entries[i] & PAGEMAP_PRESENT))
			continue;
		assert_int_equal(pread(page_flags, &flags, 8, (entries[i] & PAGEMAP_FRAME) * 8), 8);
		found += flags & excluded ? 0 : (int64_t)PAGE;
	}
	assert_int_equal(pread(pagemap, again, count * 8, page * 8), count * 8);
	if (memcmp(entries, again, count * 8) != 0)
		return false;
	*bytes += found;
	return true;
}

/* The bytes of present pages that have none of the `excluded` flags in /proc/kpageflags. */
static int64_t count_pages(pid_t pid, uint64_t start, uint64_t end, uint64_t excluded)
{
	int pagemap = open(memory_path(pid, "pagemap"), O_RDONLY | O_CLOEXEC);
	int page_flags = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC);
	uint64_t end_page = (end + PAGE - 1) / PAGE;
	int64_t bytes = 0;

	assert_true(pagemap >= 0 && page_flags >= 0);
	for (uint64_t page = start / PAGE; page < end_page; page += TABLE_PAGES)
		AWAIT(count_table(pagemap, page_flags, page, MIN(TABLE_PAGES, end_page - page),
				  excluded, &bytes));
	close(pagemap);
	close(page_flags);
	return bytes;
}

int64_t kernel_resident(pid_t pid, uint64_t start, uint64_t length)
{
	return count_pages(pid, start, start + length, FLAG(ZERO_PAGE) | FLAG(HUGE));
}

static int64_t figure(const char *lines, const char *name)
{
	const char *label = text("\n%s:", name);

	assert_contains(lines, label);
	return g_ascii_strtoll(strstr(lines, label) + strlen(label), NULL, 10) * KIB;
}

static bool is_shared_memory(pid_t pid, uint64_t start, uint64_t end)
{
	struct statfs system;

	return statfs(memory_path(pid, text("map_files/%" PRIx64 "-%" PRIx64, start, end)),
		      &system) == 0 &&
	       system.f_type == TMPFS_MAGIC;
}

static int64_t shared_memory(pid_t pid)
{
	g_auto(GStrv) lines = g_strsplit(kernel_file(pid, "maps"), "\n", 0);
	int64_t bytes = 0;

	for (char **line = lines; **line; line++) {
		char *rest;
		uint64_t start = g_ascii_strtoull(*line, &rest, 16);
		uint64_t end = g_ascii_strtoull(rest + 1, NULL, 16);

		if (is_shared_memory(pid, start, end))
			bytes += count_pages(pid, start, end, FLAG(ANON) | FLAG(ZERO_PAGE));
	}
	return bytes;
}

struct footprint kernel_footprint(pid_t pid)
{
	const char *rollup = kernel_file(pid, "smaps_rollup");

	return (struct footprint){
		.resident = figure(rollup, "Rss"),
		.anon = figure(rollup, "Anonymous"),
		.shmem = shared_memory(pid),
		.swap = figure(rollup, "Swap"),
	};
}

char kernel_state(pid_t tid)
{
	g_autofree char *stat = NULL;

	if (!g_file_get_contents(text("/proc/%d/stat", tid), &stat, NULL, NULL) || !*stat)
		return 0;
	return strrchr(stat, ')')[2];
}

static uint64_t kernel_faults(pid_t pid)
{
	g_auto(GStrv) fields = g_strsplit(strrchr(kernel_file(pid, "stat"), ')'), " ", -1);

	return g_ascii_strtoull(fields[8], NULL, 10);
}

void await_faults(pid_t pid, uint64_t more)
{
	uint64_t faults = kernel_faults(pid);

	AWAIT(kernel_faults(pid) > faults + more);
}

const pid_t *kernel_children(pid_t pid)
{
	GArray *children = g_array_new(true, false, sizeof(pid_t));
	g_autofree char *list = NULL;
	pid_t child;

	if (g_file_get_contents(text("/proc/%d/task/%d/children", pid, pid), &list, NULL, NULL))
		for (char *next = list; (child = g_ascii_strtoll(next, &next, 10));)
			g_array_append_val(children, child);
	return keep(g_array_free(children, false), g_free);
}

void freeze(pid_t pid)
{
	kill(pid, SIGSTOP);
	AWAIT(!thread_not_in(pid, "TZ"));
}

void thaw(pid_t pid)
{
	kill(pid, SIGCONT);
}
