/* A FUSE daemon that stops answering costs the names of its own files, and only for that time. */
#include <linux/fuse.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "stack_checks.h"

#define MOUNT_TEST(name) cmocka_unit_test_setup_teardown(name, live_setup, teardown)

static pid_t daemon_pid;

/* The daemon goes first, which aborts its mount: nothing that waits for it could be reaped. */
static int teardown(void **state)
{
	if (daemon_pid)
		kill(-daemon_pid, SIGKILL);
	daemon_pid = 0;
	return live_teardown(state);
}

static void unmount(void *path)
{
	umount2(path, MNT_DETACH);
}

/* Shows the folder "source", with the workload in it, as "mount". */
static void mount_mirror(void)
{
	output_of("mkdir -p source mount");
	copy_program(workload_path("stages"), "source/stages");
	keep("mount", unmount);
	daemon_pid = child_pid(start("%s source mount", workload_path("mirror")));
	AWAIT(!access("mount/stages", F_OK));
}

static pid_t start_steady(const char *program)
{
	struct child *child = start("%s steadily", program);

	AWAIT(strstr(child_stdout(child), "started"));
	return child_pid(child);
}

static void hold_requests(int opcode, int uid)
{
	assert_true(g_file_set_contents("hold", text("%d %d", opcode, uid), -1, NULL));
}

static const char *faulted(const struct recording *recording, pid_t pid)
{
	return folded(recording, "--metric faulted --kind anon --pid %d", pid);
}

/* A new file each time, whose names take the namer and its worker. */
static void assert_local_code_gets_names(const struct recording *recording)
{
	static int serial;
	const char *function = text("local_writer_%d", ++serial);

	output_of("objcopy --redefine-sym brief_writer=%s source/stages local%d", function, serial);
	output_of("./local%d briefly", serial);
	await_function(recording, function);
}

/* mark_moment() would itself wait for the mount. */
static void assert_total_is_exact(const struct recording *recording, pid_t pid)
{
	const struct moment moment = {"frozen", .pid = pid};
	const char *rss;

	freeze(pid);
	rss = strstr(read_file(text("/proc/%d/smaps_rollup", pid)), "Rss:") + strlen("Rss:");
	rssblame("mark frozen");
	recording_await_mark(recording, "frozen");
	assert_bytes("the total", folded_total(folded_at(recording, &moment, "")),
		     g_ascii_strtoll(rss, NULL, 10) * KIB);
	thaw(pid);
}

static pid_t courier_of(const struct recording *recording)
{
	for (const pid_t *child = kernel_children(child_pid(recording->recorder)); *child; child++)
		if (g_str_equal(read_file(text("/proc/%d/comm", *child)), "rssblame-files\n"))
			return *child;
	live_fail("the recorder has no courier");
}

static int count_entries(const char *path)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	int count = 0;

	while (g_dir_read_name(folder))
		count++;
	return count;
}

static void a_mount_that_is_stopped_before_the_start(G_GNUC_UNUSED void **state)
{
	mount_mirror();

	pid_t pid = start_steady("mount/stages");

	freeze(daemon_pid);

	struct recording *recording = record("-a");

	assert_local_code_gets_names(recording);
	assert_total_is_exact(recording, pid);
	assert_null(strstr(faulted(recording, pid), "_writer"));
	thaw(daemon_pid);
	await_function(recording, "early_writer");
	freeze(daemon_pid);
	recording_interrupt(recording);
	assert_whole(recording);
	assert_whole_stacks(faulted(recording, pid), "steadily;early_writer", PAGE);
}

static void a_mount_that_takes_requests_and_never_answers(G_GNUC_UNUSED void **state)
{
	mount_mirror();

	struct recording *recording = record("-a");
	pid_t pid = start_steady("mount/stages");

	start("unshare --mount sh -ec 'mount --bind mount /tmp; exec source/stages generated'");
	await_function(recording, "early_writer");
	await_function(recording, "early_code");
	hold_requests(0, 0);
	write_file("late", "");
	AWAIT(!access("held", F_OK));
	assert_local_code_gets_names(recording);
	assert_total_is_exact(recording, pid);
	assert_null(strstr(faulted(recording, pid), "late_writer"));
	await_function(recording, "[perf map out of reach]");
	unlink("hold");
	await_function(recording, "late_writer");
	await_function(recording, "late_code");
	hold_requests(0, 0);
	recording_interrupt(recording);
	assert_whole(recording);
}

/* Each request that waits is a pause of the recorder, and a thread. */
static void paths_into_a_dead_mount_are_tried_once(G_GNUC_UNUSED void **state)
{
	mount_mirror();
	output_of("ln -s source/../mount .debug");
	output_of("objcopy --only-keep-debug source/stages source/stages.debug");
	output_of("objcopy --strip-all --add-gnu-debuglink=source/stages.debug source/stages bare");

	struct recording *recording = record("-a");
	const char *threads = text("/proc/%d/task", courier_of(recording));

	output_of("./bare briefly");
	await_function(recording, "brief_writer");
	AWAIT(count_entries(threads) == 1);
	hold_requests(FUSE_LOOKUP, 0);
	output_of("sh -ec 'for i in $(seq 20); do cp bare bare$i; ./bare$i briefly; done'");
	assert_local_code_gets_names(recording);
	assert_string_equal(read_file("held"), text("%d\n", FUSE_LOOKUP));
	assert_int_equal(count_entries(threads), 2);
	recording_interrupt(recording);
}

static void a_worker_that_cannot_be_killed_is_replaced(G_GNUC_UNUSED void **state)
{
	mount_mirror();

	struct recording *recording = record("-a");

	hold_requests(0, NOBODY);
	start_steady("mount/stages");
	AWAIT(!access("held", F_OK));
	hold_requests(0, 0);
	assert_local_code_gets_names(recording);
	unlink("hold");
	await_function(recording, "early_writer");
	recording_interrupt(recording);
}

static void a_container_with_a_layer_on_a_dead_mount(G_GNUC_UNUSED void **state)
{
	mount_mirror();
	output_of("mkdir -p source/tmp upper work");
	output_of("sh -ec 'cp --parents $(ldd source/stages | grep -o \"/[^ ]*\") upper'");
	mount_on("root", "overlay", "lowerdir=mount,upperdir=upper,workdir=work");
	start_steady("chroot root /stages");
	freeze(daemon_pid);
	recording_interrupt(record("-a"));
}

static void a_process_that_hangs_with_its_memory_locked(G_GNUC_UNUSED void **state)
{
	mount_mirror();
	write_file("source/data", "text");
	hold_requests(FUSE_WRITE, 0);

	pid_t pid = child_pid(start("source/stages locked"));

	AWAIT(!access("held", F_OK) && kernel_state(pid) == 'D');

	struct recording *recording = record("-a");

	assert_local_code_gets_names(recording);
	recording_interrupt(recording);
	assert_true(folded_total(folded(recording, "--pid %d --at end", pid)) > 0);
}

static void a_census_passes_over_a_dead_mount(G_GNUC_UNUSED void **state)
{
	mount_mirror();

	pid_t pid = start_steady("mount/stages");

	freeze(daemon_pid);
	assert_status(record("-p %d -d 100ms", pid)->recorder, 0);
}

LIVE_MAIN(MOUNT_TEST(a_mount_that_is_stopped_before_the_start),
	  MOUNT_TEST(a_mount_that_takes_requests_and_never_answers),
	  MOUNT_TEST(paths_into_a_dead_mount_are_tried_once),
	  MOUNT_TEST(a_worker_that_cannot_be_killed_is_replaced),
	  MOUNT_TEST(a_process_that_hangs_with_its_memory_locked),
	  MOUNT_TEST(a_container_with_a_layer_on_a_dead_mount),
	  MOUNT_TEST(a_census_passes_over_a_dead_mount))
