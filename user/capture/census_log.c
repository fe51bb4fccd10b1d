#include "capture/census_log.h"

#include <unistd.h>

#include "capture/census_worker.h"

#define LEAST_SIZE (8 << 20)
#define MOST_PROCESSES 16
/*
 * Two censuses cannot tell a leak from a wave, so more come between them: ever more rarely, and for
 * at most a tenth of the time.
 */
#define LEAST_PAUSE (G_USEC_PER_SEC / 2)
#define MOST_PAUSE (10 * G_TIME_SPAN_MINUTE)
#define PAUSE_FACTOR 9

struct job {
	struct process_size target;
	int process;
};

struct census_log {
	struct sandbox sandbox;
	const struct resolver *resolver;
	struct trace_writer *writer;
	GThread *thread;
	GAsyncQueue *jobs, *done; /* the log itself is the job that ends the thread */
	int64_t epoch, round_began, due;
	uint32_t pending;
	bool has_last_round;
	struct census_result result; /* the thread's */
};

struct census_log *census_log_create(void)
{
	struct census_log *log = g_new0(struct census_log, 1);

	log->sandbox = census_sandbox_open();
	log->jobs = g_async_queue_new();
	log->done = g_async_queue_new_full((GDestroyNotify)census_destroy);
	return log;
}

void census_log_destroy(struct census_log *log)
{
	if (!log)
		return;
	sandbox_stop(&log->sandbox);
	if (log->thread) {
		g_async_queue_push(log->jobs, log);
		g_thread_join(log->thread);
	}
	sandbox_close(&log->sandbox);
	g_async_queue_unref(log->jobs);
	g_async_queue_unref(log->done);
	g_free(log);
}

static void *take_censuses(void *context)
{
	struct census_log *log = context;

	for (struct job *job; (job = g_async_queue_pop(log->jobs)) != context; g_free(job)) {
		struct census *census =
			census_run(&log->sandbox, job->process, log->epoch, NULL, &log->result);

		census->process = job->target.process;
		census->space = job->target.space;
		close(job->process);
		g_async_queue_push(log->done, census);
	}
	return NULL;
}

static int larger_first(const void *left, const void *right)
{
	const struct process_size *a = left, *b = right;

	return (a->anonymous < b->anonymous) - (a->anonymous > b->anonymous);
}

static void start_round(struct census_log *log)
{
	g_autoptr(GArray) sizes = resolver_process_sizes(log->resolver);

	log->round_began = g_get_monotonic_time();
	log->due = log->round_began + LEAST_PAUSE;
	g_array_sort(sizes, larger_first);
	for (guint i = 0; i < sizes->len && log->pending < MOST_PROCESSES; i++) {
		struct job job = {.target = g_array_index(sizes, struct process_size, i)};

		if (job.target.anonymous < LEAST_SIZE)
			break;
		job.process = census_open_process((pid_t)job.target.pid);
		if (job.process < 0)
			continue;
		log->pending++;
		g_async_queue_push(log->jobs, g_memdup2(&job, sizeof(job)));
	}
}

static void write_done(struct census_log *log)
{
	for (struct census *census; (census = g_async_queue_try_pop(log->done)); log->pending--) {
		int64_t now = log->epoch + (int64_t)(census->time + census->duration / 2) / 1000;
		int64_t pause = MAX(MIN((now - log->epoch) / 2, MOST_PAUSE),
				    PAUSE_FACTOR * (now - log->round_began));

		log->due = now + MAX(pause, LEAST_PAUSE);
		trace_write_census(log->writer, census);
		census_destroy(census);
	}
}

void census_log_begin(struct census_log *log, const struct resolver *resolver,
		      struct trace_writer *writer)
{
	log->resolver = resolver;
	log->writer = writer;
	log->epoch = g_get_monotonic_time();
	log->thread = g_thread_try_new("census", take_censuses, log, NULL);
	census_log_work(log);
}

void census_log_work(struct census_log *log)
{
	write_done(log);
	if (log->thread && !log->pending && g_get_monotonic_time() >= log->due)
		start_round(log);
}

uint32_t census_log_finish(struct census_log *log)
{
	write_done(log);
	if (log->thread && !log->pending && !log->has_last_round) {
		log->has_last_round = true;
		start_round(log);
	}
	return log->pending;
}
