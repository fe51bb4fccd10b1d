/* What changes the whole machine: swap, reclaim, huge page settings, the OOM killer, lockdown. */
#include "harness/live.h"

#include <sched.h>
#include <stdlib.h>

#define THP "/sys/kernel/mm/transparent_hugepage/"

static struct recording *record_in(const struct cgroup *cgroup, const char *scenario)
{
	return record("-- sh -c 'echo $$ >%s/cgroup.procs && exec \"$@\"' sh %s %s",
		      cgroup->directory, workload_path("machine"), scenario);
}

static const struct moment *first_moment(const struct recording *recording)
{
	return recording->moments->pdata[0];
}

TEST(reclaim)
{
	const struct cgroup *cgroup = cgroup_create(NULL, "reclaimed");
	struct recording *recording;

	swap_on();
	recording = record_in(cgroup, text("reclaim %s/memory.reclaim", cgroup->directory));
	assert_audited(recording);
	assert_true(first_moment(recording)->kernel.resident < (int64_t)(12 * MIB));
}

/* Each fault past the limit first reclaims other pages of the same process. */
TEST(faults_that_swap_out_count_once)
{
	const struct cgroup *cgroup = cgroup_create(NULL, "swapping");
	struct recording *recording;

	swap_on();
	write_file(text("%s/memory.max", cgroup->directory), "8M");
	recording = record_in(cgroup, "outgrow_memory");
	recording_finish(recording);
	assert_true(first_moment(recording)->kernel.swap >= (int64_t)(8 * MIB));
	assert_whole(recording);
	assert_totals(recording, first_moment(recording));
	assert_bytes("faulted",
		     folded_through(folded(recording, "--metric faulted"), "first_writer"),
		     16 * MIB);
	assert_in_range(folded_total(folded(recording, "--at peak --kind anon")), 4 * MIB, 8 * MIB);
}

TEST(khugepaged)
{
	struct recording *recording;

	/* Only for regions that ask, which leaves the recorder's own memory alone. */
	change_setting(THP "enabled", "madvise");
	change_setting(THP "khugepaged/max_ptes_none", "511");
	change_setting(THP "khugepaged/pages_to_scan", "4096");
	change_setting(THP "khugepaged/scan_sleep_millisecs", "50");
	recording = record("-- %s khugepaged", workload_path("machine"));
	assert_audited(recording);
	assert_true(folded_through(folded_at(recording, first_moment(recording), ""),
				   "[kernel];khugepaged") > 0);
}

static void assert_large_pages_are_exact(const char *scenario)
{
	struct recording *recording = record("-- %s %s", workload_path("machine"), scenario);

	assert_audited(recording);
	assert_true(g_array_index(first_moment(recording)->claims, struct claim, 0).resident >=
		    (int64_t)(64 * KIB));
}

/* Where the kernel has pages of 64 KiB, those; otherwise the only large size that it has. */
TEST(multi_size_huge_pages)
{
	if (g_file_test(THP "hugepages-64kB", G_FILE_TEST_EXISTS)) {
		change_setting(THP "hugepages-2048kB/enabled", "never");
		change_setting(THP "hugepages-64kB/enabled", "always");
	}
	assert_large_pages_are_exact("large_anonymous_pages");
}

TEST(huge_pages_of_shared_memory)
{
	change_setting(THP "shmem_enabled", "always");
	assert_large_pages_are_exact("large_shared_pages");
}

TEST(hugetlb_pages_are_not_resident)
{
	change_setting("/proc/sys/vm/nr_hugepages", "4");
	assert_recording_exact(record_scenario("machine", "hugetlb_is_not_resident"));
}

TEST(oom_shows_who_held_the_memory)
{
	const struct cgroup *cgroup = cgroup_create(NULL, "limited");
	struct recording *recording;
	const char *owners;

	write_file(text("%s/memory.max", cgroup->directory), "48M");
	recording = record_in(cgroup, "exhaust_memory");
	assert_status(recording->recorder, 128 + SIGKILL);
	assert_contains(rssblame("report %s", recording->trace), "OOM");
	owners = folded(recording, "--at oom");
	assert_bytes("first_writer", folded_through(owners, "first_writer"), 8 * MIB);
	/* The limit also covers page tables, and what the kernel keeps for the process. */
	assert_in_range(folded_through(owners, "late_writer"), 38 * MIB, 40 * MIB);
}

TEST(all_is_the_whole_machine)
{
	struct recording *recording = record("-a");
	const struct moment *init = mark_moment(1, "init");

	recording_interrupt(recording);
	assert_exact(recording, init);
}

TEST(all_names_services_by_their_units)
{
	const char *const units[] = {"shop.service", "mail.service"};
	const struct cgroup *slice = cgroup_create(NULL, "system.slice");
	struct recording *recording = record("-a");
	const char *info;

	copy_program(rssblame_path(), "worker");
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		output_of("sh -c 'echo $$ >%s/cgroup.procs && exec ./worker --version'",
			  cgroup_create(slice, units[i])->directory);
	recording_interrupt(recording);
	info = rssblame("info %s --format json", recording->trace);
	assert_contains(info, "\"service\": \"worker (shop.service)\"");
	assert_contains(info, "\"service\": \"worker (mail.service)\"");
}

static void pin_threads(pid_t pid, int cpu)
{
	g_autoptr(GDir) threads = g_dir_open(text("/proc/%d/task", pid), 0, NULL);
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	for (const char *tid; (tid = g_dir_read_name(threads));)
		assert_return_code(
			sched_setaffinity((pid_t)strtol(tid, NULL, 10), sizeof(cpus), &cpus),
			errno);
}

/* Linux 6.1 loses that CPU's first faults, and says so. Later ones have their owners again. */
static void assert_hook_is_mended(struct recording *recording, pid_t pid)
{
	const struct moment *settled, *rewritten;
	const char *owners;

	kill(pid, SIGUSR1);
	settled = recording_settle(recording, await_hold(recording->recorder, "changed"));
	release_hold();
	rewritten = await_hold(recording->recorder, "rewritten");
	release_hold();
	recording_finish(recording);
	owners = folded_at(recording, settled, "");
	assert_true(info_figure(recording, "lost_events") > 0);
	assert_totals(recording, settled);
	assert_bytes("[unattributed]", folded_through(owners, "[unattributed]"), 0);
	assert_in_range(folded_through(owners, "[stack lost]"), 0,
			info_figure(recording, "lost_events") * PAGE);
	assert_exact(recording, rewritten);
	assert_regions(recording, settled);
	assert_regions(recording, rewritten);
}

/* Until the process has worked, and the recorder has seen how things stand. */
static void await_work(const struct recording *recording, pid_t pid)
{
	await_faults(pid, 500);
	recording_catch_up(recording);
}

TEST(a_cpu_goes_offline_and_comes_back)
{
	struct recording *recording = record("-- %s churn", workload_path("service"));
	pid_t pid = await_hold(recording->recorder, "idle")->pid;

	pin_threads(pid, 1);
	release_hold();
	await_work(recording, pid);
	change_setting("/sys/devices/system/cpu/cpu1/online", "0");
	await_work(recording, pid);
	change_setting("/sys/devices/system/cpu/cpu1/online", "1");
	pin_threads(pid, 1);
	await_work(recording, pid);
	if (g_str_has_prefix(read_file("/proc/sys/kernel/osrelease"), "6.1.")) {
		assert_hook_is_mended(recording, pid);
		return;
	}
	kill(pid, SIGUSR1);
	assert_audited(recording);
}

/* Here, no stranger's `ps` brings the page back. The workload fails if it has come. */
TEST(a_look_for_a_title_brings_no_page_back)
{
	assert_status(record("-- %s drop_arguments", workload_path("titles"))->recorder, 0);
}

/* Nothing can undo it, so it is the guest's last test. */
TEST(lockdown_is_named)
{
	struct child *doctor, *recorder;

	assert_true(in_guest());
	write_file("/sys/kernel/security/lockdown", "confidentiality");
	doctor = run("%s doctor", rssblame_path());
	assert_status(doctor, 1);
	assert_contains(child_stdout(doctor), "lockdown=integrity");
	recorder = run("%s record -- true", rssblame_path());
	assert_status(recorder, 125);
	assert_contains(child_stderr(recorder), "lockdown");
}

LIVE_MAIN()
