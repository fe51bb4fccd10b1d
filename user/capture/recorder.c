#include "capture/recorder.h"

#include <malloc.h>
#include <sched.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/census_log.h"
#include "capture/cgroups.h"
#include "capture/collector.h"
#include "capture/comm.h"
#include "capture/command.h"
#include "capture/footprint.h"
#include "capture/requirements.h"
#include "capture/running.h"
#include "capture/waiter.h"
#include "trace/secrets.h"
#include "trace/segments/keeper.h"

#define PROGRESS_EVERY (250 * NS_PER_MS)
/* How long descendants may outlive the command before they are named, or left behind. */
#define GRACE (1000 * NS_PER_MS)
#define FOLLOW_JOB_EVERY_MS 100
#define AWAIT_CENSUS_MS 10
/*
 * A thread in a new place sends a snapshot with each fault until the collector has had a turn. On a
 * busy machine that would fill the ring, so the collector's thread, and no other, goes first.
 */
#define PRIORITY_BOOST 10
/* The most of the ring that one snapshot grows to. */
#define GROWN_SHARE 4
#define FREE_SHARE 4

struct recorder {
	struct recorder_options options;
	struct launch *command;
	struct preload *preload; /* null if the command gets no sampler */
	uint64_t grace_ends;	 /* 0 until the command or the listed processes have exited */
	GArray *listed;		 /* pid_t: the processes that the tracer is given by number */
	struct waiter *waiter;
	struct collector *collector;
	struct keeper *keeper; /* or null */
	off_t trace_size;
	bool lacks_disk;
	struct census_log *censuses; /* null if none are taken */
};

/* Every file of code is kept open until it is named. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/*
 * After `unshare --pid`, our children start in a new namespace. The command may, but it would take
 * our helpers down with it, and then wait for us to reap them.
 */
static void keep_helpers_in_our_namespace(void)
{
	int self = pidfd_open(getpid(), 0);

	setns(self, CLONE_NEWPID);
	close(self);
}

static struct collector *create_collector(const struct recorder_options *options, GError **error)
{
	static const enum filter filters[] = {
		[TARGET_COMMAND] = FILTER_COMMAND, [TARGET_PIDS] = FILTER_PIDS,
		[TARGET_COMM] = FILTER_COMM,	   [TARGET_CGROUP] = FILTER_CGROUP,
		[TARGET_ALL] = FILTER_ALL,
	};
	const struct target *target = &options->target;
	uint64_t memory = footprint_memory_limit();
	uint64_t buffer = options->buffer_size ? MAX(options->buffer_size, RECORDER_MIN_BUFFER)
					       : footprint_ring_size(memory);
	struct collector_options chosen = {
		.tracer = {.filter = filters[target->kind],
			   .stack_size = options->stack_size ?: DEFAULT_STACK_SIZE,
			   .stack_limit =
				   options->stack_size ?: MIN(MAX_STACK_SIZE, buffer / GROWN_SHARE),
			   .hears_samplers = options->heap.mean != 0,
			   .ring_size = 1U << g_bit_storage(buffer - 1),
			   .max_spaces = footprint_space_count(memory, get_nprocs_conf()),
			   .memo_nodes = footprint_memo_nodes(memory)},
		.comm = target->kind == TARGET_COMM ? target->name : NULL,
		.memory = memory,
		.is_unattended = options->is_unattended,
		.verbose = options->verbose,
		.debuginfod = options->debuginfod};

	if (options->probes)
		memcpy(chosen.tracer.probed, options->probes->sizes, sizeof(chosen.tracer.probed));
	if (chosen.comm)
		g_strlcpy((char *)chosen.tracer.comm, chosen.comm, COMM_BYTES);
	if (target->kind == TARGET_CGROUP &&
	    !cgroup_find(target->name, &chosen.tracer.cgroup, error))
		return NULL;
	return collector_create(&chosen, error);
}

static GArray *listed_pids(const struct recorder *recorder)
{
	const struct target *target = &recorder->options.target;
	GArray *pids;

	if (target->kind == TARGET_COMM)
		return comm_find_renamed(target->name);
	pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	if (recorder->command)
		g_array_append_vals(pids, &(pid_t){command_pid(recorder->command)}, 1);
	else if (target->kind == TARGET_PIDS)
		g_array_append_vals(pids, target->pids->data, target->pids->len);
	return pids;
}

static bool watch_listed(struct recorder *recorder, GError **error)
{
	for (guint i = 0; i < recorder->listed->len; i++) {
		pid_t pid = g_array_index(recorder->listed, pid_t, i);

		if (pid == getpid())
			return recorder_fail(error, "process %d is the recorder itself.", pid);
		if (!waiter_add_process(recorder->waiter, pid, error))
			return false;
	}
	return true;
}

static bool tell_listed(const struct recorder *recorder, struct tracer *tracer, GError **error)
{
	const struct target *target = &recorder->options.target;
	bool descends = target->kind == TARGET_PIDS && !target->no_children;

	for (guint i = 0; i < recorder->listed->len; i++)
		if (!tracer_add_pid(tracer, g_array_index(recorder->listed, pid_t, i),
				    descends ? PID_WITH_DESCENDANTS : PID_ALONE, error))
			return false;
	for (pid_t pid = descends ? getppid() : 0; pid; pid = running_parent(pid))
		tracer_add_pid(tracer, pid, PID_ABOVE_RECORDER, NULL);
	return true;
}

static void offer_sampler(struct recorder *recorder)
{
	if (!recorder->command || !recorder->options.heap.mean)
		return;
	recorder->preload = preload_create(&recorder->options.heap);
	if (recorder->preload &&
	    !collector_listen(recorder->collector, preload_fd(recorder->preload)))
		g_clear_pointer(&recorder->preload, preload_destroy);
}

static bool load_tracer(struct recorder *recorder, GError **error)
{
	recorder->listed = listed_pids(recorder);
	if (recorder->options.target.kind != TARGET_COMM && !watch_listed(recorder, error))
		return false;
	recorder->collector = create_collector(&recorder->options, error);
	if (!recorder->collector)
		return false;
	offer_sampler(recorder);
	footprint_protect();
	malloc_trim(0); /* the kernel's BTF, which libbpf is done with */
	waiter_set_tracer(recorder->waiter, collector_tracer(recorder->collector));
	return tell_listed(recorder, collector_tracer(recorder->collector), error);
}

static bool wants_censuses(const struct recorder_options *options)
{
	enum target_kind kind = options->target.kind;

	return options->takes_censuses && options->heap.mean && kind != TARGET_COMMAND &&
	       (kind == TARGET_PIDS || options->heap.follows_always);
}

static bool prepare(struct recorder *recorder, GError **error)
{
	const struct target *target = &recorder->options.target;

	if (!require_privileges(error) || !require_btf(error) || !require_no_lockdown(error) ||
	    !require_stack(error))
		return false;
	if (target->kind == TARGET_COMMAND) {
		recorder->command = command_create(target->command, target->run_as, error);
		if (!recorder->command)
			return false;
	}
	raise_file_limit();
	keep_helpers_in_our_namespace();
	if (wants_censuses(&recorder->options))
		recorder->censuses = census_log_create();
	recorder->waiter =
		waiter_create(recorder->command ? command_pid(recorder->command) : 0, error);
	return recorder->waiter && load_tracer(recorder, error);
}

struct recorder *recorder_create(const struct recorder_options *options, GError **error)
{
	struct recorder *recorder = g_new0(struct recorder, 1);

	recorder->options = *options;
	if (!prepare(recorder, error))
		g_clear_pointer(&recorder, recorder_destroy);
	return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	census_log_destroy(recorder->censuses);
	collector_destroy(recorder->collector);
	preload_destroy(recorder->preload);
	waiter_destroy(recorder->waiter);
	command_destroy(recorder->command);
	g_clear_pointer(&recorder->listed, g_array_unref);
	g_free(recorder);
}

void recorder_set_keeper(struct recorder *recorder, struct keeper *keeper)
{
	recorder->keeper = keeper;
}

char *target_text(const struct target *target)
{
	GString *text;

	if (target->kind == TARGET_COMMAND)
		return secrets_mask_argv(target->command);
	if (target->kind != TARGET_PIDS)
		return g_strdup(target->kind == TARGET_ALL ? "" : target->name);
	text = g_string_new(NULL);
	for (guint i = 0; i < target->pids->len; i++)
		g_string_append_printf(text, "%s%d", i ? "," : "",
				       g_array_index(target->pids, pid_t, i));
	return g_string_free(text, FALSE);
}

/* NULL if masking has changed the text: the lengths would not fit it, and would tell of a secret.
 */
static char *argument_lengths(char **command, const char *text)
{
	g_autofree char *joined = g_strjoinv(" ", command);
	GString *lengths;

	if (!g_str_equal(joined, text))
		return NULL;
	lengths = g_string_new(NULL);
	for (; *command; command++)
		g_string_append_printf(lengths, "%s%zu", lengths->len ? " " : "", strlen(*command));
	return g_string_free(lengths, FALSE);
}

static bool begin_trace(struct recorder *recorder, int fd, GError **error)
{
	const struct target *target = &recorder->options.target;
	g_autofree char *text = target_text(target);
	g_autofree char *lengths = target->command ? argument_lengths(target->command, text) : NULL;
	struct utsname system = {0};
	struct trace_header header;

	uname(&system);
	header = (struct trace_header){.target = target->kind,
				       .target_text = text,
				       .argument_lengths = lengths,
				       .kernel = system.release,
				       .recorder = RSSBLAME_VERSION,
				       .wall_time = g_get_real_time() * 1000};
	if (!collector_begin(recorder->collector,
			     recorder->keeper ? keeper_create_writer(recorder->keeper, &header)
					      : trace_writer_create(fd, &header),
			     &header, !recorder->command, error))
		return false;
	return target->kind != TARGET_PIDS || collector_process_count(recorder->collector) ||
	       recorder_fail(error,
			     "process %s has no memory to trace: it is a kernel thread, or it has "
			     "exited.",
			     text);
}

static void report_progress(const struct recorder_observer *observer, struct recorder_status status)
{
	if (observer->progress)
		observer->progress(observer->context, &status);
}

/* A command that Ctrl-C ended leaves behind what it had detached from the terminal. */
static bool is_worth_waiting(const struct recorder *recorder, const GArray *pids)
{
	int status = recorder->command ? command_wait(recorder->command) : 0;

	if (waiter_ended_command(recorder->waiter))
		return false;
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGINT)
		return true;
	for (guint i = 0; i < pids->len; i++) {
		pid_t group = getpgid(g_array_index(pids, pid_t, i));

		if (group == getpgrp() || group == command_pid(recorder->command))
			return true;
	}
	return false;
}

static bool waits_for_descendants(struct recorder *recorder, uint64_t now,
				  const struct recorder_observer *observer)
{
	g_autoptr(GArray) pids = NULL;

	if (!recorder->grace_ends)
		recorder->grace_ends = now + GRACE;
	if (now < recorder->grace_ends && collector_process_count(recorder->collector))
		return true;
	/* The start of one may have been lost. */
	pids = collector_list_processes(recorder->collector);
	if (!collector_process_count(recorder->collector) && !pids->len)
		return false;
	if (now < recorder->grace_ends || !pids->len)
		return true;
	recorder->grace_ends = UINT64_MAX;
	if (!is_worth_waiting(recorder, pids))
		return false;
	if (observer->waiting)
		observer->waiting(observer->context, pids);
	return true;
}

static bool goes_on(struct recorder *recorder, uint64_t now,
		    const struct recorder_observer *observer)
{
	if (waiter_interrupted(recorder->waiter))
		return false;
	return !waiter_all_exited(recorder->waiter) ||
	       (!recorder->options.no_wait && waits_for_descendants(recorder, now, observer));
}

/* A trace leaves as much free as it takes, or a part of the disk if that is less. */
static bool has_room(struct recorder *recorder, int fd)
{
	struct stat file;
	struct statvfs disk;

	if (fstat(fd, &file) || !S_ISREG(file.st_mode) || file.st_size == recorder->trace_size ||
	    fstatvfs(fd, &disk))
		return true;
	recorder->trace_size = file.st_size;
	recorder->lacks_disk =
		disk.f_bavail * disk.f_frsize <
		MIN((uint64_t)file.st_size, disk.f_blocks / FREE_SHARE * disk.f_frsize);
	return !recorder->lacks_disk;
}

static bool record_until_end(struct recorder *recorder, int fd,
			     const struct recorder_observer *observer, GError **error)
{
	const struct tracer *tracer = collector_tracer(recorder->collector);
	uint64_t now = tracer_time(tracer), progress_due = now + PROGRESS_EVERY;
	uint64_t duration = recorder->options.duration;
	uint64_t deadline = duration ? now + duration : UINT64_MAX;

	while (now < deadline && has_room(recorder, fd) && goes_on(recorder, now, observer)) {
		uint64_t sleep = collector_sleep_ms(recorder->collector);

		waiter_wait(recorder->waiter, (int)MIN(sleep, (deadline - now) / NS_PER_MS + 1));
		if (!collector_work(recorder->collector, error))
			return false;
		if (recorder->censuses)
			census_log_work(recorder->censuses);
		now = tracer_time(tracer);
		if (now >= progress_due) {
			progress_due = now + PROGRESS_EVERY;
			report_progress(observer, collector_status(recorder->collector));
		}
	}
	return true;
}

static bool is_stdout(int fd)
{
	struct stat trace, out;

	return !fstat(fd, &trace) && !fstat(STDOUT_FILENO, &out) && !S_ISCHR(trace.st_mode) &&
	       trace.st_dev == out.st_dev && trace.st_ino == out.st_ino;
}

static bool start_command(struct recorder *recorder, bool stdout_to_stderr, GError **error)
{
	struct launch *command = recorder->command;

	waiter_wait(recorder->waiter, 0); /* for the signals that came while loading */
	if (!command_start(command, stdout_to_stderr,
			   recorder->preload ? preload_handover(recorder->preload) : NULL, error))
		return false;
	if (recorder->options.heap.mean && command_sampling(command) != SAMPLING_ON)
		collector_note_refusal(recorder->collector, command_sampling(command));
	return true;
}

static bool start_target(struct recorder *recorder, int fd,
			 const struct recorder_observer *observer, GError **error)
{
	struct launch *command = recorder->command;
	struct recorder_start facts = {command ? command_user(command) : NULL,
				       command && is_stdout(fd),
				       collector_process_count(recorder->collector)};

	/* With no command the ring is filling, so a later flush tells of a failure. */
	if (command && recorder->keeper && !keeper_await_start(recorder->keeper, error))
		return false;
	if (observer->ready && !observer->ready(observer->context, &facts, error))
		return false;
	if (recorder->censuses)
		census_log_begin(recorder->censuses, collector_resolver(recorder->collector),
				 collector_writer(recorder->collector));
	if (recorder->options.probes &&
	    !probes_attach(recorder->options.probes, collector_tracer(recorder->collector), error))
		return false;
	if (command && !start_command(recorder, facts.takes_stdout, error))
		return false;
	return !observer->begun || observer->begun(observer->context, error);
}

/* The last census comes after the recording, which it would otherwise prolong. */
static bool finish_trace(struct recorder *recorder, const struct recorder_observer *observer,
			 GError **error)
{
	struct recorder_status status;

	if (recorder->options.probes)
		probes_detach(recorder->options.probes, collector_tracer(recorder->collector));
	if (!collector_stop(recorder->collector, error))
		return false;
	status = collector_status(recorder->collector);
	status.lacks_disk = recorder->lacks_disk;
	if (recorder->censuses)
		waiter_forget_interrupt(recorder->waiter);
	while (recorder->censuses && !waiter_interrupted(recorder->waiter) &&
	       (status.heaps_left = census_log_finish(recorder->censuses))) {
		report_progress(observer, status);
		waiter_wait(recorder->waiter, AWAIT_CENSUS_MS);
	}
	report_progress(observer, status);
	return collector_finish(recorder->collector, error);
}

/* The command may run on, and should not pay for the hooks. */
static void unload_tracer(struct recorder *recorder)
{
	bool outlived = recorder->preload && collector_process_count(recorder->collector);

	waiter_set_tracer(recorder->waiter, NULL);
	g_clear_pointer(&recorder->collector, collector_destroy);
	if (outlived)
		preload_linger(recorder->preload);
}

bool recorder_run(struct recorder *recorder, int fd, const struct recorder_observer *observer,
		  GError **error)
{
	int niceness = getpriority(PRIO_PROCESS, 0);
	bool recorded;

	setpriority(PRIO_PROCESS, 0, niceness - PRIORITY_BOOST);
	recorded = begin_trace(recorder, fd, error) &&
		   start_target(recorder, fd, observer, error) &&
		   record_until_end(recorder, fd, observer, error) &&
		   finish_trace(recorder, observer, error);
	g_clear_pointer(&recorder->censuses, census_log_destroy);
	setpriority(PRIO_PROCESS, 0, niceness);
	unload_tracer(recorder);
	return recorded;
}

int recorder_wait(struct recorder *recorder)
{
	if (!recorder->command)
		return 0;
	command_cancel(recorder->command);
	while (!waiter_all_exited(recorder->waiter))
		waiter_wait(recorder->waiter, FOLLOW_JOB_EVERY_MS);
	return command_wait(recorder->command);
}
