/* Targets that are sets of processes, and processes that come and go. */
#include "harness/live.h"

#include <sys/stat.h>

#define IN_NEW_NAMESPACES "unshare --pid --fork --mount --mount-proc"

static int64_t faulted(const struct recording *recording, const char *selection, const char *frame)
{
	return folded_through(folded(recording, "--metric faulted %s", selection), frame);
}

static void touch_and_exit(const char *program, size_t bytes, const struct cgroup *cgroup)
{
	assert_status(start_prepared(cgroup ? cgroup_enter : NULL, (void *)cgroup, "%s brief %zu",
				     program, bytes),
		      0);
}

/* Takes a running `service grow` from its first hold to its second, and ends the recording. */
static void assert_growth_is_exact(struct recording *recording, struct child *service)
{
	const struct moment *grown;

	release_hold();
	grown = await_hold(service, "grown");
	recording_interrupt(recording);
	assert_whole(recording);
	assert_exact(recording, grown);
}

TEST(comm_takes_running_and_later_processes_of_that_whole_name)
{
	const char *wanted = copy_program(workload_path("service"), "payment-service-api");
	const char *similar = copy_program(workload_path("service"), "payment-service-worker");
	struct child *service = start("%s grow", wanted), *renamed, *other;
	struct recording *recording;
	const char *info;

	await_hold(service, "idle");
	assert_return_code(mkdir("copy", 0755), errno);
	other = start("%s alone", copy_program(workload_path("family"), "payment-service-db"));
	AWAIT(strstr(child_stdout(other), "waiting"));
	renamed = start("%s renamed",
			copy_program(workload_path("family"), "copy/payment-service-api"));
	AWAIT(strstr(child_stdout(renamed), "waiting"));
	recording = record("--comm payment-service-api");
	touch_and_exit(wanted, MIB, NULL);
	touch_and_exit(similar, 2 * MIB, NULL);
	touch_and_exit(copy_program(workload_path("service"), "payment"), 4 * MIB, NULL);
	kill(child_pid(renamed), SIGUSR1);
	assert_status(renamed, 0);
	assert_growth_is_exact(recording, service);
	assert_bytes("later processes", faulted(recording, "", "child_writer"), MIB);
	assert_bytes("the renamed one's child", faulted(recording, "", "worker_writer"), MIB);
	info = rssblame("info %s", recording->trace);
	assert_null(strstr(info, "payment-service-db"));
}

TEST(comm_says_at_once_that_nothing_matches_and_what_is_near)
{
	struct child *near = start("%s alone", copy_program(workload_path("family"), "php-fpm8.2"));
	struct recording *recording;

	AWAIT(strstr(child_stdout(near), "waiting"));
	recording = record("--comm php-fpm");
	AWAIT(strstr(child_stderr(recording->recorder), "no process is named php-fpm yet"));
	assert_contains(child_stderr(recording->recorder), "names are: php-fpm8.2.");
	recording_interrupt(recording);
}

TEST(pid_takes_running_descendants_and_waits_for_them)
{
	struct child *server = start("%s serve", workload_path("family"));
	struct recording *recording;
	pid_t worker;

	AWAIT(strstr(child_stdout(server), "waiting"));
	worker = kernel_children(kernel_children(child_pid(server))[0])[0];
	recording = record("-p %d", child_pid(server));
	kill(child_pid(server), SIGKILL);
	AWAIT(strstr(child_stderr(recording->recorder), text("family [%d]", worker)));
	kill(worker, SIGUSR1);
	assert_status(recording->recorder, 0);
	assert_whole(recording);
	assert_bytes("the worker", faulted(recording, "", "worker_writer"), MIB);
}

TEST(cgroup_takes_the_group_and_those_below)
{
	const struct cgroup *group = cgroup_create(NULL, "wanted"),
			    *other = cgroup_create(NULL, "other");
	const struct cgroup *below = cgroup_create(group, "below");
	const char *program = workload_path("service");
	struct child *service = start_prepared(cgroup_enter, (void *)group, "%s grow", program);
	struct recording *recording;

	await_hold(service, "idle");
	recording = record("--cgroup %s", group->directory);
	touch_and_exit(program, MIB, group);
	touch_and_exit(program, 2 * MIB, below);
	touch_and_exit(program, 4 * MIB, other);
	touch_and_exit(program, 8 * MIB, NULL);
	assert_growth_is_exact(recording, service);
	assert_bytes("the group", faulted(recording, "", "child_writer"), 3 * MIB);
	assert_bytes("the group below",
		     faulted(recording, text("--cgroup %s", below->path), "child_writer"), 2 * MIB);
}

/* Each move has the recorder list the processes, at about the time of the exec that follows. */
TEST(cgroup_loses_no_exec_that_follows_a_move)
{
	const struct cgroup *group = cgroup_create(NULL, "wanted");
	struct recording *recording = record("--cgroup %s", group->directory);

	write_file("enter",
		   text("echo 0 > %s/cgroup.procs; exec env env env true", group->directory));
	output_of("sh -ec 'for i in $(seq %d); do sh -e enter; done'", in_guest() ? 20 : 500);
	recording_interrupt(recording);
	assert_whole(recording);
}

TEST(all_counts_200_short_lived_processes)
{
	const char *program = copy_program(workload_path("service"), "brief");
	struct recording *recording = record("-a");

	output_of("sh -ec 'for i in $(seq 200); do $0 brief %zu; done' %s", MIB, program);
	touch_and_exit(workload_path("service"), 4 * MIB, NULL);
	recording_interrupt(recording);
	assert_whole(recording);
	assert_bytes("those of one name", faulted(recording, "--comm brief", "child_writer"),
		     200 * MIB);
	assert_bytes("all", faulted(recording, "", "child_writer"), 204 * MIB);
	assert_bytes("the recorder", folded_through(folded(recording, "--at start"), "rssblame"),
		     0);
}

TEST(all_stays_inside_its_pid_namespace)
{
	const char *inside = copy_program(workload_path("service"), "inside");
	const char *outside = copy_program(workload_path("service"), "outside");
	struct child *running = start("%s grow", outside), *container;
	struct recording recording = {.trace = "rssblame.rssb"};

	await_hold(running, "idle");
	assert_return_code(mkfifo("gate", 0600), errno);
	container = start(
		IN_NEW_NAMESPACES
		" sh -ec '$0 record -a & read line <gate; $1 brief %zu; kill $!; wait $!' %s %s",
		MIB, rssblame_path(), inside);
	await_recording(container);
	release_hold();
	await_hold(running, "grown");
	touch_and_exit(outside, 2 * MIB, NULL);
	rssblame("mark outside");
	write_file("gate", "\n");
	assert_status(container, 0);
	assert_bytes("the container", faulted(&recording, "", "child_writer"), MIB);
	assert_bytes("the running process", faulted(&recording, "", "late_writer"), 0);
	assert_null(strstr(rssblame("info --format json"), "outside"));
}

TEST(a_container_has_its_own_files_and_pids)
{
	struct recording *recording;

	/* Outside the container, another program stands at the same path. */
	assert_return_code(mkdir("app", 0755), errno);
	copy_program(workload_path("faults"), "app/server");
	recording = record("-a");
	start(IN_NEW_NAMESPACES
	      " sh -ec 'mount -t tmpfs tmpfs app; cp $0 app/server; exec app/server touch' %s",
	      workload_path("service"));
	g_ptr_array_add(recording->moments, (void *)await_hold(recording->recorder, "touched"));
	recording_interrupt(recording);
	assert_recording_exact(recording);
}

TEST(thousands_of_short_lived_processes)
{
	const int count = in_guest() ? 500 : 3000;
	struct recording *recording = record_scenario("service", text("crowd %d", count));

	assert_recording_exact(recording);
	/* A child faults in the writer's code too, where that lies across two page tables. */
	assert_bytes("the children", faulted(recording, "--kind anon", "child_writer;write_pages"),
		     count * 4 * PAGE);
}

TEST(a_reused_pid_is_another_process)
{
	struct recording *recording = record_scenario("service", "reuse_a_pid");
	const struct moment *first = recording_moment(recording, "first");
	const struct moment *second = recording_moment(recording, "second");
	const char *owners = folded(recording, "--pid %d#2 --at @second", second->pid);

	assert_int_equal(first->pid, second->pid);
	assert_exact(recording, first);
	assert_bytes("the first", faulted(recording, text("--pid %d", first->pid), "child_writer"),
		     MIB);
	assert_bytes("the second", folded_through(owners, "child_writer"), 2 * MIB);
	assert_bytes("RSS of the second", folded_total(owners), second->kernel.resident);
}

LIVE_MAIN()
