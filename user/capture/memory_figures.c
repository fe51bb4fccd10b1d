#include "capture/memory_figures.h"

#include <glib.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "ledger/page_map.h"

#define MEMINFO "/proc/meminfo"
#define HELPER_PREFIX "rssblame-"
#define HELPER_DEPTH 2
/* Statistics lag behind the counter by some pages for each CPU. */
#define STATISTICS_LAG (2 << 20)
/* At a kill, this part of a cgroup may be in what the counters lack, such as the swap cache. */
#define UNCOUNTED_SHARE 4

/* A line of a file of names and numbers. A figure is the sum of its lines. */
struct line {
	const char *name;
	enum figure figure;
	int factor;
};

static const struct line stat_lines[] = {
	{"anon", FIGURE_ANON, 1},
	{"file", FIGURE_FILE, 1},
	{"shmem", FIGURE_SHMEM, 1},
	{"kernel", FIGURE_KERNEL, 1},
	{"sock", FIGURE_SOCKETS, 1},
	{"file_mapped", FIGURE_MAPPED, 1},
	{"file_dirty", FIGURE_DIRTY, 1},
	{"active_file", FIGURE_FILE_LISTS, 1},
	{"inactive_file", FIGURE_FILE_LISTS, 1},
	{"slab_reclaimable", FIGURE_SLAB_RECLAIMABLE, 1},
	{"swapcached", FIGURE_SWAP_CACHE, 1},
	{"hugetlb", FIGURE_HUGETLB, 1},
	{0},
};
static const struct line event_lines[] = {
	{"high", FIGURE_THROTTLES, 1}, {"max", FIGURE_HITS, 1}, {"oom_kill", FIGURE_KILLS, 1}, {0}};
static const struct line local_event_lines[] = {{"oom", FIGURE_OOMS, 1}, {0}};
static const struct line status_lines[] = {{"RssAnon:", FIGURE_ANON, 1024}, {0}};
static const struct line meminfo_lines[] = {
	{"MemTotal:", FIGURE_LIMIT, 1024},
	{"MemTotal:", FIGURE_CURRENT, 1024},
	{"MemFree:", FIGURE_CURRENT, -1024},
	{"AnonPages:", FIGURE_ANON, 1024},
	{"Cached:", FIGURE_FILE, 1024},
	{"Buffers:", FIGURE_FILE, 1024},
	{"Shmem:", FIGURE_SHMEM, 1024},
	{"Slab:", FIGURE_KERNEL, 1024},
	{"PageTables:", FIGURE_KERNEL, 1024},
	{"Percpu:", FIGURE_KERNEL, 1024},
	{"VmallocUsed:", FIGURE_KERNEL, 1024}, /* with the threads' stacks */
	{"Mapped:", FIGURE_MAPPED, 1024},
	{"Dirty:", FIGURE_DIRTY, 1024},
	{"Active(file):", FIGURE_FILE_LISTS, 1024},
	{"Inactive(file):", FIGURE_FILE_LISTS, 1024},
	{"SReclaimable:", FIGURE_SLAB_RECLAIMABLE, 1024},
	{"SwapCached:", FIGURE_SWAP_CACHE, 1024},
	{"Hugetlb:", FIGURE_HUGETLB, 1024},
	{"SwapTotal:", FIGURE_SWAP_LIMIT, 1024},
	{"SwapTotal:", FIGURE_SWAP, 1024},
	{"SwapFree:", FIGURE_SWAP, -1024},
	{0},
};

static char *read_text(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

static int64_t parse_number(const char *text)
{
	return CLAMP(g_ascii_strtoll(text, NULL, 10), 0, MAX_FIGURE);
}

/* NO_LIMIT for "max", and for a file that is not there. */
static int64_t read_number(const char *folder, const char *name)
{
	g_autofree char *text = read_text(folder, name);

	return text && g_ascii_isdigit(*text) ? parse_number(text) : NO_LIMIT;
}

static bool add_lines(struct figures *figures, const char *folder, const char *name,
		      const struct line *lines)
{
	g_autofree char *text = read_text(folder, name);

	for (char *rest = text, *row; (row = strsep(&rest, "\n"));) {
		const char *key = strsep(&row, " \t");

		for (const struct line *line = lines; row && line->name; line++)
			if (g_str_equal(key, line->name))
				figures->of[line->figure] +=
					MIN(parse_number(row), MAX_FIGURE / ABS(line->factor)) *
					line->factor;
	}
	return text;
}

static int64_t within_machine_swap(int64_t limit)
{
	struct sysinfo machine = {0};
	int64_t all;

	sysinfo(&machine);
	all = (int64_t)machine.totalswap * machine.mem_unit;
	return limit == NO_LIMIT ? all : MIN(limit, all);
}

int64_t figures_read_current(const char *folder)
{
	return read_number(folder, "memory.current");
}

bool figures_have_limit(const char *folder)
{
	return read_number(folder, "memory.max") != NO_LIMIT ||
	       read_number(folder, "memory.high") != NO_LIMIT ||
	       read_number(folder, "memory.swap.max") != NO_LIMIT;
}

struct figures figures_of_cgroup(const char *folder)
{
	struct figures figures = {.of[FIGURE_EXISTS] = 1};
	int64_t swap = read_number(folder, "memory.swap.current");

	figures.of[FIGURE_SWAP] = MAX(swap, 0);
	figures.of[FIGURE_LIMIT] = read_number(folder, "memory.max");
	figures.of[FIGURE_HIGH] = read_number(folder, "memory.high");
	figures.of[FIGURE_SWAP_LIMIT] = within_machine_swap(read_number(folder, "memory.swap.max"));
	add_lines(&figures, folder, "memory.events", event_lines);
	add_lines(&figures, folder, "memory.events.local", local_event_lines);
	/* These two last: they must agree, and they fail if the cgroup has gone meanwhile. */
	if (!add_lines(&figures, folder, "memory.stat", stat_lines))
		return (struct figures){0};
	figures.of[FIGURE_CURRENT] = figures_read_current(folder);
	return figures.of[FIGURE_CURRENT] < 0 ? (struct figures){0} : figures;
}

struct figures figures_of_machine(void)
{
	struct figures figures = {.of = {[FIGURE_EXISTS] = 1, [FIGURE_HIGH] = NO_LIMIT}};
	struct statfs system;

	/* Some containers put a file of their own there, which is not about the machine. */
	if (statfs(MEMINFO, &system) || system.f_type != PROC_SUPER_MAGIC ||
	    !add_lines(&figures, MEMINFO, NULL, meminfo_lines))
		return (struct figures){0};
	return figures;
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static int64_t anon_with_helpers(const char *pid, int depth)
{
	g_autofree char *folder = g_strdup_printf("/proc/%s/task/%s", pid, pid);
	g_autofree char *name = depth ? read_text(folder, "comm") : NULL;
	g_autofree char *children = NULL;
	struct figures own = {0};

	if (depth && !(name && g_str_has_prefix(name, HELPER_PREFIX)))
		return 0;
	add_lines(&own, folder, "status", status_lines);
	children = depth < HELPER_DEPTH ? read_text(folder, "children") : NULL;
	for (char *rest = children, *child; (child = strsep(&rest, " ")) && *child;)
		own.of[FIGURE_ANON] += anon_with_helpers(child, depth + 1);
	return own.of[FIGURE_ANON];
}

int64_t figures_recorder_bytes(void)
{
	/* Not getpid(): /proc may be that of another PID namespace. */
	g_autofree char *pid = g_file_read_link("/proc/self", NULL);

	return pid ? anon_with_helpers(pid, 0) : 0;
}

static int64_t bytes_of(int64_t pages)
{
	return CLAMP(pages, 0, MAX_FIGURE / (int64_t)PAGE_BYTES) * (int64_t)PAGE_BYTES;
}

static int64_t limit_of(int64_t pages)
{
	return bytes_of(pages) < MAX_FIGURE ? bytes_of(pages) : NO_LIMIT;
}

bool counters_add_up(const struct memcg_counters *counters, int share)
{
	int64_t usage = bytes_of(counters->usage), file = bytes_of(counters->file);
	int64_t sum = bytes_of(counters->anon) + file + bytes_of(counters->kernel) +
		      bytes_of(counters->sockets);

	return ABS(sum - usage) <= usage / share + STATISTICS_LAG &&
	       bytes_of(counters->shmem) <= file + STATISTICS_LAG;
}

void figures_take_counters(struct figures *figures, const struct memcg_counters *counters)
{
	int64_t *of = figures->of;

	if (!of[FIGURE_EXISTS])
		of[FIGURE_HIGH] = NO_LIMIT;
	of[FIGURE_EXISTS] = 1;
	of[FIGURE_CURRENT] = bytes_of(counters->usage);
	of[FIGURE_LIMIT] = limit_of(counters->limit);
	of[FIGURE_SWAP] = bytes_of(counters->swap);
	of[FIGURE_SWAP_LIMIT] = within_machine_swap(limit_of(counters->swap_limit));
	of[FIGURE_THROTTLES] = counters->throttles;
	of[FIGURE_HITS] = counters->hits;
	of[FIGURE_OOMS] = counters->ooms;
	of[FIGURE_KILLS] = counters->kills;
	if (!counters_add_up(counters, UNCOUNTED_SHARE))
		return;
	of[FIGURE_ANON] = bytes_of(counters->anon);
	of[FIGURE_FILE] = bytes_of(counters->file);
	of[FIGURE_SHMEM] = bytes_of(counters->shmem);
	of[FIGURE_KERNEL] = bytes_of(counters->kernel);
	of[FIGURE_SOCKETS] = bytes_of(counters->sockets);
	of[FIGURE_MAPPED] = bytes_of(counters->mapped);
	of[FIGURE_DIRTY] = bytes_of(counters->dirty);
	of[FIGURE_FILE_LISTS] = bytes_of(counters->file_lists);
	of[FIGURE_SLAB_RECLAIMABLE] = CLAMP(counters->slab_reclaimable, 0, of[FIGURE_KERNEL]);
}
