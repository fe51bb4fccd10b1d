#include "cli/saver.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/save.h"
#include "text/units.h"
#include "trace/reader.h"

/* For the rest of the incident, and the names of its code, to reach the folder. */
#define SETTLING_TIME (3 * G_TIME_SPAN_SECOND / 2)
#define MOST_WAITING 32
#define MOST_SUMMARY_BYTES 2048

/* So many may come at once, and then one in each period. */
struct allowance {
	int64_t burst, period;
};

static const struct allowance per_program = {3, 10 * G_TIME_SPAN_MINUTE};
static const struct allowance per_cause = {10, G_TIME_SPAN_MINUTE};

static const struct {
	const char *name, *words;
} causes[INCIDENT_CAUSES] = {
	[INCIDENT_OOM] = {"oom", "was killed for lack of memory"},
	[INCIDENT_CRASH] = {"crash", "crashed"},
	[INCIDENT_OVER] = {"over", "passed --save-over"},
};

struct job {
	struct incident incident;
	int64_t due;
};

struct saver {
	struct segment_folder *folder;
	GThread *thread;
	GAsyncQueue *jobs; /* the saver itself is the job that ends the thread */
	_Atomic uint64_t saved, skipped;
	atomic_bool stops;
	uint64_t told_skipped;

	/* Each is the time by which its allowance is whole again. */
	GHashTable *programs; /* by cause and name */
	int64_t of_cause[INCIDENT_CAUSES];
};

/* Another program does the work, so that its memory and its failures are not the recorder's. */
static bool run_save(const int *fds, GError **error)
{
	int numbers[SAVE_FDS], status = 0;
	GPid pid;

	for (int i = 0; i < SAVE_FDS; i++)
		numbers[i] = FIRST_SAVE_FD + i;
	if (!g_spawn_async_with_pipes_and_fds(
		    NULL, (const char *[]){"/proc/self/exe", "rssblame", SAVE_COMMAND, NULL}, NULL,
		    G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO |
			    G_SPAWN_STDOUT_TO_DEV_NULL,
		    NULL, NULL, -1, -1, -1, fds, numbers, SAVE_FDS, &pid, NULL, NULL, NULL, error))
		return false;
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return g_spawn_check_wait_status(status, error);
}

static void say_outcome(struct saver *saver, const struct save_request *request, const int *fds,
			int failure, const GError *error)
{
	const struct incident *incident = &request->incident;
	g_autoptr(GString) line = g_string_new(NULL);
	char summary[MOST_SUMMARY_BYTES] = "";
	uint64_t skipped = saver->skipped - saver->told_skipped;

	g_string_printf(line, "%s [%u] %s.", incident->comm, incident->pid,
			causes[incident->cause].words);
	if (pread(fds[SAVE_SUMMARY], summary, sizeof(summary) - 1, 0) > 0)
		g_string_append_printf(line, " %s", summary);
	if (failure)
		g_string_append_printf(line, " Not saved: %s.",
				       failure == EDQUOT ? "--keep leaves no room"
				       : error		 ? error->message
							 : g_strerror(failure));
	else
		g_string_append_printf(line,
				       error ? " Saved %s.rssb, but no page." : " Saved %s.html",
				       request->path);
	if (skipped)
		g_string_append_printf(line, " (%" PRIu64 " earlier repeats were not saved)",
				       skipped);
	saver->told_skipped += skipped + (failure != 0);
	*(failure ? &saver->skipped : &saver->saved) += 1;
	cli_message("%s", line->str);
}

static void save_incident(struct saver *saver, const struct incident *incident)
{
	const struct folder_options *folder = folder_options(saver->folder);
	struct save_request request = {*incident, folder_first_number(saver->folder), folder->size,
				       ""};
	int fds[SAVE_FDS] = {[SAVE_FOLDER] = folder->fd}, failure = ENODATA;
	struct save save = {causes[incident->cause].name, incident->comm, incident->pid,
			    .time = (int64_t)(incident->wall_time / NS_PER_SECOND)};
	g_autofree char *path = folder_save_path(saver->folder, &save);
	g_autoptr(GError) error = NULL;

	for (int i = SAVE_REQUEST; i < SAVE_FDS; i++)
		fds[i] = memfd_create("save", MFD_CLOEXEC);
	save.trace = fds[SAVE_TRACE];
	save.page = fds[SAVE_PAGE];
	g_strlcpy(request.path, path, sizeof(request.path));
	folder_sync(saver->folder);
	/* A trace is worth keeping without its page, but half a page is not. */
	if (write(fds[SAVE_REQUEST], &request, sizeof(request)) == sizeof(request) &&
	    (run_save(fds, &error) || !ftruncate(save.page, 0)) && file_is_trace(save.trace))
		failure = folder_save(saver->folder, &save);
	say_outcome(saver, &request, fds, failure, error);
	for (int i = SAVE_REQUEST; i < SAVE_FDS; i++)
		close(fds[i]);
}

static void *run(void *context)
{
	struct saver *saver = context;

	for (struct job *job; (job = g_async_queue_pop(saver->jobs)) != context; g_free(job)) {
		while (g_get_monotonic_time() < job->due && !saver->stops)
			g_usleep(SETTLING_TIME / 30);
		save_incident(saver, &job->incident);
	}
	return NULL;
}

struct saver *saver_create(struct segment_folder *folder, GError **error)
{
	struct saver *saver = g_new0(struct saver, 1);

	saver->folder = folder;
	saver->jobs = g_async_queue_new();
	saver->programs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	saver->thread = g_thread_try_new("saver", run, saver, error);
	if (!saver->thread)
		g_clear_pointer(&saver, saver_destroy);
	return saver;
}

void saver_destroy(struct saver *saver)
{
	if (!saver)
		return;
	saver->stops = true;
	g_async_queue_push(saver->jobs, saver);
	if (saver->thread)
		g_thread_join(saver->thread);
	if (saver->skipped > saver->told_skipped)
		cli_message("%" PRIu64 " repeats were not saved.",
			    saver->skipped - saver->told_skipped);
	g_async_queue_unref(saver->jobs);
	g_hash_table_unref(saver->programs);
	g_free(saver);
}

static bool spend(int64_t *whole_by, struct allowance allowance, int64_t now)
{
	int64_t later = MAX(*whole_by, now) + allowance.period;

	if (later > now + allowance.burst * allowance.period)
		return false;
	*whole_by = later;
	return true;
}

static gboolean is_whole(void *key G_GNUC_UNUSED, void *whole_by, void *now)
{
	return whole_by <= now;
}

void saver_add(struct saver *saver, const struct incident *incident)
{
	g_autofree char *key = g_strdup_printf("%d %s", incident->cause, incident->comm);
	int64_t of_program = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(saver->programs, key));
	int64_t now = g_get_monotonic_time();
	struct job job = {*incident, now + SETTLING_TIME};

	if (g_async_queue_length(saver->jobs) >= MOST_WAITING ||
	    !spend(&of_program, per_program, now) ||
	    !spend(&saver->of_cause[incident->cause], per_cause, now)) {
		saver->skipped++;
		return;
	}
	g_hash_table_foreach_remove(saver->programs, is_whole, GSIZE_TO_POINTER(now));
	g_hash_table_insert(saver->programs, g_steal_pointer(&key), GSIZE_TO_POINTER(of_program));
	g_async_queue_push(saver->jobs, g_memdup2(&job, sizeof(job)));
}

struct saver_counts saver_counts(const struct saver *saver)
{
	return (struct saver_counts){saver->saved, saver->skipped};
}
