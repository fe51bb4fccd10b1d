/* Real limits and real kills, with the cgroup's own files as the truth. */
#include "harness/live.h"

#include <stdlib.h>

/* The counter runs ahead of the pages by a batch for each CPU, and the statistics lag. */
#define SLACK (MIB)

/* The number after the first `key` that follows `after`. */
static int64_t figure(const char *all, const char *after, const char *key)
{
	assert_contains(all, after);
	assert_contains(strstr(all, after), key);
	return strtoll(strstr(strstr(all, after), key) + strlen(key), NULL, 10);
}

static int64_t member(const char *json, const char *after, const char *key)
{
	return figure(json, after, text("\"%s\": ", key));
}

static void assert_near(int64_t reported, int64_t truth)
{
	assert_in_range(reported + SLACK, truth, truth + 2 * SLACK);
}

static const char *file_of(const struct cgroup *cgroup, const char *name)
{
	return text("%s/%s", cgroup->directory, name);
}

static void assert_account_is_the_kernels(const char *json, const char *stat, int64_t current,
					  const struct moment *moment)
{
	const char *account = "\"cgroups\"";
	int64_t shmem = figure(stat, "", "\nshmem ");

	assert_near(member(json, account, "current"), current);
	assert_int_equal(member(json, account, "limit"), 64 * MIB);
	assert_near(member(json, account, "traced_anon"), moment->kernel.anon);
	assert_near(member(json, account, "untraced_anon"),
		    figure(stat, "", "anon ") - moment->kernel.anon);
	assert_near(member(json, account, "tmpfs"), shmem);
	assert_near(member(json, account, "page_cache"), figure(stat, "", "\nfile ") - shmem);
	assert_near(member(json, account, "reclaimable_cache"), 12 * MIB);
	assert_near(member(json, account, "remainder"), 0);
}

TEST(a_cgroup_adds_up_and_a_kill_names_an_ancestors_limit)
{
	const struct cgroup *pod = cgroup_create(NULL, "pod"), *app;
	const char *stat, *json, *kill = "\"oom_kills\"";
	const struct moment *filled;
	struct recording *recording;
	struct child *neighbour;
	int64_t current;

	write_file(file_of(pod, "memory.max"), "64M");
	write_file(file_of(pod, "cgroup.subtree_control"), "+memory");
	app = cgroup_create(pod, "app");
	mount_on("memory", "tmpfs", "");
	neighbour =
		start_prepared(cgroup_enter, (void *)app, "%s neighbour", workload_path("tenants"));
	await_hold(neighbour, "settled");
	release_hold();
	recording = record("--no-heap -- %s filler %s", workload_path("tenants"),
			   file_of(app, "cgroup.procs"));
	filled = await_hold(recording->recorder, "filled");
	recording_await_mark(recording, "filled");
	stat = read_file(file_of(app, "memory.stat"));
	current = figure(read_file(file_of(app, "memory.current")), "", "");
	filled = recording_settle(recording, filled);
	release_hold();
	assert_status(recording->recorder, 128 + SIGKILL);

	json = rssblame("report %s --format json --at @%s", recording->trace, filled->mark);
	assert_account_is_the_kernels(json, stat, current, filled);
	assert_contains(json, text("\"limit_of\": \"%s\"", pod->path));
	assert_contains(json, "\"grew_most\": \"tmpfs\"");
	assert_near(member(json, "\"grown\"", "tmpfs"), 32 * MIB);

	assert_contains(json, text("\"cgroup\": \"%s\"", pod->path));
	assert_near(member(json, kill, "current"), 64 * MIB);
	assert_near(member(json, kill, "tmpfs"), 32 * MIB);
	assert_near(member(json, kill, "page_cache"), 0);
	assert_near(member(json, kill, "traced_anon"), member(json, kill, "victim_bytes"));
	assert_near(member(json, kill, "untraced_anon"), 8 * MIB);
	assert_near(member(json, kill, "remainder"), 0);
}

/* The key makes the kernel kill as if the machine were full, which would take long to bring about.
 */
TEST(all_has_the_machine_and_its_kill)
{
	const struct cgroup *cgroup = cgroup_create(NULL, "roomy");
	struct recording *recording;
	struct child *victim;
	const char *json;

	write_file(file_of(cgroup, "memory.max"), "64M");
	mount_on("memory", "tmpfs", "");
	recording = record("-a");
	victim = start("%s filler %s", workload_path("tenants"), file_of(cgroup, "cgroup.procs"));
	await_hold(victim, "filled");
	write_file("/proc/sysrq-trigger", "f");
	assert_status(victim, 128 + SIGKILL);
	recording_interrupt(recording);
	json = rssblame("report %s --format json", recording->trace);
	assert_contains(json, "\"scope\": \"machine\"");
	assert_int_equal(member(json, "\"oom_kills\"", "limit"),
			 figure(read_file("/proc/meminfo"), "", "MemTotal:") * KIB);
	assert_near(member(json, "\"machine\": {", "tmpfs"),
		    figure(read_file("/proc/meminfo"), "", "Shmem:") * KIB);
	assert_contains(json, text("\"path\": \"%s\"", cgroup->path));
}

LIVE_MAIN()
