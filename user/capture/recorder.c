#include "capture/recorder.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/cgroups.h"
#include "capture/collector.h"
#include "capture/command.h"
#include "capture/requirements.h"
#include "capture/waiter.h"

#define PROGRESS_EVERY (250 * NS_PER_MS)
/* How long an interrupted command gets to exit, so that the trace has its end. */
#define GRACE (1000 * NS_PER_MS)
/*
 * A thread in a new place sends a snapshot with each fault until the collector has had a turn. On a
 * busy machine that would fill the ring, so the collector's thread, and no other, goes first.
 */
#define PRIORITY_BOOST 10

G_STATIC_ASSERT(RECORDER_MAX_STACK_SIZE == MAX_STACK_SIZE);

struct recorder {
	struct recorder_options options;
	struct command *command;
	bool command_runs;
	struct waiter *waiter;
	struct collector *collector;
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

static bool choose_settings(const struct recorder_options *options,
			    struct tracer_settings *settings, GError **error)
{
	static const enum filter filters[] = {
		[TARGET_COMMAND] = FILTER_COMMAND, [TARGET_PIDS] = FILTER_PIDS,
		[TARGET_COMM] = FILTER_COMM,	   [TARGET_CGROUP] = FILTER_CGROUP,
		[TARGET_ALL] = FILTER_ALL,
	};
	const struct target *target = &options->target;
	uint64_t buffer = CLAMP(options->buffer_size, RECORDER_MIN_BUFFER, RECORDER_MAX_BUFFER);

	*settings =
		(struct tracer_settings){.filter = filters[target->kind],
					 .comm = target->kind == TARGET_COMM ? target->name : NULL,
					 .ring_size = 1U << g_bit_storage(buffer - 1),
					 .stack_size = options->stack_size,
					 .verbose = options->verbose};
	return target->kind != TARGET_CGROUP || cgroup_find(target->name, &settings->cgroup, error);
}

/* The processes that the target lists by number. */
static GArray *listed_pids(const struct recorder *recorder)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	const struct target *target = &recorder->options.target;

	if (recorder->command)
		g_array_append_vals(pids, &(pid_t){command_pid(recorder->command)}, 1);
	else if (target->kind == TARGET_PIDS)
		g_array_append_vals(pids, target->pids->data, target->pids->len);
	return pids;
}

static bool load(struct recorder *recorder, GError **error)
{
	g_autoptr(GArray) pids = listed_pids(recorder);
	struct tracer_settings settings;

	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);

		if (pid == getpid())
			return recorder_fail(error, "process %d is the recorder itself.", pid);
		if (!waiter_add_process(recorder->waiter, pid, recorder->command, error))
			return false;
	}
	if (!choose_settings(&recorder->options, &settings, error))
		return false;
	recorder->collector = collector_create(&settings, recorder->options.debuginfod, error);
	if (!recorder->collector)
		return false;
	for (guint i = 0; i < pids->len; i++)
		if (!tracer_add_pid(collector_tracer(recorder->collector),
				    g_array_index(pids, pid_t, i), error))
			return false;
	waiter_add_ring(recorder->waiter, tracer_ring_fd(collector_tracer(recorder->collector)));
	return true;
}

static bool prepare(struct recorder *recorder, GError **error)
{
	const struct target *target = &recorder->options.target;

	if (!require_privileges(error) || !require_btf(error) || !require_no_lockdown(error))
		return false;
	if (target->kind == TARGET_COMMAND) {
		recorder->command = command_create(target->command, target->run_as, error);
		if (!recorder->command)
			return false;
	}
	raise_file_limit();
	recorder->waiter = waiter_create(error);
	return recorder->waiter && load(recorder, error);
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
	collector_destroy(recorder->collector);
	waiter_destroy(recorder->waiter);
	command_destroy(recorder->command);
	g_free(recorder);
}

char *target_text(const struct target *target)
{
	GString *text;

	if (target->kind == TARGET_COMMAND)
		return g_strjoinv(" ", target->command);
	if (target->kind != TARGET_PIDS)
		return g_strdup(target->kind == TARGET_ALL ? "" : target->name);
	text = g_string_new(NULL);
	for (guint i = 0; i < target->pids->len; i++)
		g_string_append_printf(text, "%s%d", i ? "," : "",
				       g_array_index(target->pids, pid_t, i));
	return g_string_free(text, FALSE);
}

static bool begin(struct recorder *recorder, int fd, GError **error)
{
	const struct target *target = &recorder->options.target;
	g_autofree char *text = target_text(target);
	struct utsname system = {0};

	uname(&system);
	if (!collector_begin(recorder->collector, fd,
			     &(struct trace_header){.target = target->kind,
						    .target_text = text,
						    .kernel = system.release,
						    .recorder = RSSBLAME_VERSION,
						    .wall_time = g_get_real_time() * 1000},
			     !recorder->command, error))
		return false;
	return target->kind != TARGET_PIDS || collector_status(recorder->collector).processes ||
	       recorder_fail(error,
			     "process %s has no memory to trace: it is a kernel thread, or it has "
			     "exited.",
			     text);
}

static void report_progress(const struct recorder *recorder,
			    const struct recorder_observer *observer)
{
	struct recorder_status status;

	if (!observer->progress)
		return;
	status = collector_status(recorder->collector);
	observer->progress(observer->context, &status);
}

static bool record(struct recorder *recorder, const struct recorder_observer *observer,
		   GError **error)
{
	uint64_t now = monotonic_time(), progress_due = now + PROGRESS_EVERY;
	uint64_t duration = recorder->options.duration;
	uint64_t deadline = duration ? now + duration : UINT64_MAX;

	while (now < deadline && !waiter_all_exited(recorder->waiter)) {
		uint64_t rest = collector_rest_milliseconds(recorder->collector);

		waiter_wait(recorder->waiter, (int)MIN(rest, (deadline - now) / NS_PER_MS + 1));
		if (!collector_work(recorder->collector, error))
			return false;
		now = monotonic_time();
		if (waiter_interrupted(recorder->waiter))
			deadline = MIN(deadline, now + (recorder->command ? GRACE : 0));
		if (now >= progress_due) {
			progress_due = now + PROGRESS_EVERY;
			report_progress(recorder, observer);
		}
	}
	return true;
}

bool recorder_run(struct recorder *recorder, int fd, const struct recorder_observer *observer,
		  GError **error)
{
	int niceness = getpriority(PRIO_PROCESS, 0);
	bool recorded;

	setpriority(PRIO_PROCESS, 0, niceness - PRIORITY_BOOST);
	recorded = begin(recorder, fd, error);
	if (recorded && observer->ready)
		observer->ready(observer->context);
	if (recorded && recorder->command)
		recorded = recorder->command_runs = command_start(recorder->command, error);
	recorded = recorded && record(recorder, observer, error) &&
		   collector_finish(recorder->collector, error);
	if (recorded)
		report_progress(recorder, observer);
	setpriority(PRIO_PROCESS, 0, niceness);
	/* The command may run on, and should not pay for the hooks. */
	g_clear_pointer(&recorder->collector, collector_destroy);
	return recorded;
}

int recorder_exit_status(struct recorder *recorder)
{
	if (!recorder->command_runs)
		return 0;
	while (!waiter_all_exited(recorder->waiter))
		waiter_wait(recorder->waiter, -1);
	return command_wait(recorder->command);
}
