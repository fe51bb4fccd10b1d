#include "capture/cgroup_log.h"

#include "capture/cgroup_watch.h"
#include "capture/cgroups.h"
#include "containers/interner.h"

/* A reading that nobody asked for is left out, unless a size has moved by this much. */
#define LEAST_MOVE (256 << 10)
#define MOVE_SHARE 1024
/* At a kill, the cgroup at fault may have lost some pages since its charge failed. */
#define FULL_SHARE 16
#define FULL_PAGES 128
/* Outside a kill the parts may be 2 s old, which shows in their sum. */
#define FRESH_SHARE 32
/* Figures from the tracer last this long, unless the thread reads that cgroup too. */
#define UNREAD_TIME (100 * NS_PER_MS)
#define GLANCE_GAP (10 * NS_PER_MS)
/* Then they are looked up afresh. */
#define KNOWN_PATHS 4096
/* In microseconds. */
#define READ_TIMEOUT 2000000
#define READ_POLL 200

struct cgroup_log {
	struct trace_writer *writer;
	struct resolver *resolver;
	struct cgroup_watch *watch;
	Interner *paths;     /* cgroup ids to string ids */
	GHashTable *written; /* paths to struct written */
	int64_t deadline;    /* of cgroup_log_await(); 0 between its runs */
	uint64_t glance_time;
	bool has_begun; /* until the baseline is taken, the traced processes would seem untraced */
};

struct written {
	struct figures figures;
	int64_t earlier_ooms; /* as of the whole round before the last */
	uint64_t time;	      /* when they were last read */
};

struct cgroup_log *cgroup_log_create(struct trace_writer *writer, struct resolver *resolver,
				     const struct trace_header *header, const __u64 *entered,
				     uint64_t now, bool is_unattended)
{
	struct cgroup_log *log = g_new0(struct cgroup_log, 1);
	g_autofree char *own = cgroup_own_path();
	__u64 id;

	log->writer = writer;
	log->resolver = resolver;
	log->watch =
		cgroup_watch_create(own, entered, now, header->target == TARGET_ALL, is_unattended);
	log->paths = interner_create(sizeof(uint64_t), sizeof(uint32_t));
	log->written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	/* A command will start there, and may be gone before its first event is read. */
	if (own && header->target == TARGET_COMMAND)
		cgroup_watch_add(log->watch, own);
	if (header->target == TARGET_CGROUP && cgroup_find(header->target_text, &id, NULL))
		cgroup_log_follow(log, id);
	return log;
}

void cgroup_log_destroy(struct cgroup_log *log)
{
	if (!log)
		return;
	cgroup_watch_destroy(log->watch);
	interner_destroy(log->paths);
	g_hash_table_unref(log->written);
	g_free(log);
}

uint32_t cgroup_log_follow(struct cgroup_log *log, uint64_t id)
{
	g_autofree char *path = NULL;
	uint32_t *string;
	bool is_new;

	if (interner_count(log->paths) == KNOWN_PATHS) {
		interner_destroy(log->paths);
		log->paths = interner_create(sizeof(uint64_t), sizeof(uint32_t));
	}
	string = interner_get(log->paths, &id, &is_new);
	if (is_new || (*string && !trace_renew(log->writer, CATALOG_STRING, *string)))
		path = cgroup_watch_path(log->watch, id);
	if (path) {
		*string = trace_write_string(log->writer, path);
		cgroup_watch_add(log->watch, path);
	}
	return *string;
}

static struct written *written_of(struct cgroup_log *log, const char *path)
{
	struct written *written = g_hash_table_lookup(log->written, path);

	if (!written) {
		written = g_new0(struct written, 1);
		g_hash_table_insert(log->written, g_strdup(path), written);
	}
	return written;
}

static bool differ_much(const struct figures *old, const struct figures *new)
{
	int64_t least = MAX(LEAST_MOVE, old->of[FIGURE_CURRENT] / MOVE_SHARE);

	for (enum figure name = 0; name < FIGURE_COUNT; name++)
		if (ABS(new->of[name] - old->of[name]) >= (name < FIGURE_THROTTLES ? least : 1))
			return true;
	return false;
}

static void write_figures(struct cgroup_log *log, const char *path, const struct figures *figures,
			  uint64_t time)
{
	struct change change = {CHANGE_FIGURE,
				.figure.cgroup = trace_write_string(log->writer, path)};
	struct figures *written = &written_of(log, path)->figures;

	for (enum figure name = 0; name < FIGURE_COUNT; name++) {
		change.figure.name = name;
		change.figure.value = CLAMP(figures->of[name], NO_LIMIT, MAX_FIGURE);
		if (figures->of[name] != written->of[name])
			resolver_note(log->resolver, &change, time);
	}
	*written = *figures;
	if (!figures->of[FIGURE_EXISTS])
		g_hash_table_remove(log->written, path);
}

static void end_reading(struct cgroup_log *log, enum reading_cause cause, const char *path,
			uint64_t time)
{
	resolver_note(log->resolver,
		      &(struct change){CHANGE_READING, .flags = cause,
				       .figure.cgroup = trace_write_string(log->writer, path)},
		      time);
}

static void end_unread(struct cgroup_log *log, uint64_t time)
{
	g_autoptr(GList) paths = g_hash_table_get_keys(log->written);

	for (GList *path = paths; path; path = path->next)
		if (written_of(log, path->data)->time + UNREAD_TIME < time)
			write_figures(log, path->data, &(struct figures){0}, time);
}

static void write_round(struct cgroup_log *log, const struct round *round)
{
	if (!round->figures->len && !g_hash_table_size(log->written))
		return;
	for (guint i = 0; i < round->figures->len; i++) {
		const struct watched_figures *read =
			&g_array_index(round->figures, struct watched_figures, i);
		struct written *written = written_of(log, read->path);

		written->time = round->time;
		if (round->is_whole)
			written->earlier_ooms = written->figures.of[FIGURE_OOMS];
		if (round->was_asked_for || differ_much(&written->figures, &read->figures))
			write_figures(log, read->path, &read->figures, round->time);
	}
	if (round->is_whole)
		end_unread(log, round->time);
	end_reading(log, round->is_whole ? READING_WHOLE : READING_SOME, NULL, round->time);
}

void cgroup_log_flush(struct cgroup_log *log, uint64_t time)
{
	for (struct round *round; (round = cgroup_watch_take(log->watch, time));
	     round_destroy(round))
		if (log->has_begun)
			write_round(log, round);
}

static void write_counters(struct cgroup_log *log, const char *path,
			   const struct memcg_counters *counters, uint64_t time)
{
	struct figures figures = written_of(log, path)->figures;

	written_of(log, path)->time = time;
	figures_take_counters(&figures, counters);
	write_figures(log, path, &figures, time);
}

/* `known` is what the trace has of the suspect, or NULL. */
static enum reading_cause cause_of_kill(const struct memcg_report *counters,
					const struct written *known)
{
	const struct memcg_counters *suspect = &counters->suspect;
	bool is_old = !suspect->ooms || (known && suspect->ooms == known->earlier_ooms);
	/* One that ran out long ago may be full of cache now. */
	int64_t room = suspect->limit - suspect->usage + (is_old ? suspect->file_lists : 0);

	if (suspect->ooms && room <= MAX(suspect->limit / FULL_SHARE, FULL_PAGES))
		return READING_CGROUP_KILL;
	/* Otherwise it may have been relieved just now. */
	if (counters->is_searched && is_old)
		return READING_MACHINE_KILL;
	return READING_UNEXPLAINED_KILL;
}

static void write_kill(struct cgroup_log *log, const struct process_event *event)
{
	struct memcg_report counters;
	g_autofree char *own = NULL, *suspect = NULL;
	const char *blamed = NULL;
	uint64_t time = event->head.time;
	enum reading_cause cause;

	memcpy(&counters, event->command, sizeof(counters));
	own = cgroup_watch_path(log->watch, counters.own.cgroup);
	suspect = cgroup_watch_path(log->watch, counters.suspect.cgroup);
	cause = cause_of_kill(&counters,
			      suspect ? g_hash_table_lookup(log->written, suspect) : NULL);
	if (own && g_hash_table_contains(log->written, own))
		write_counters(log, own, &counters.own, time);
	if (cause == READING_CGROUP_KILL) {
		blamed = suspect ?: UNSEEN_CGROUP;
		write_counters(log, blamed, &counters.suspect, time);
	}
	end_reading(log, cause, blamed, time);
	cgroup_watch_ask(log->watch, ASK_WHOLE);
}

/* By the time that the thread reads a cgroup, a newcomer may have filled it. */
static void write_entry(struct cgroup_log *log, const struct process_event *event)
{
	struct memcg_counters own;
	g_autofree char *path = NULL;

	memcpy(&own, event->command + offsetof(struct memcg_report, own), sizeof(own));
	if (counters_add_up(&own, FRESH_SHARE))
		path = cgroup_watch_path(log->watch, own.cgroup);
	if (!path || !log->has_begun || g_hash_table_contains(log->written, path))
		return;
	write_counters(log, path, &own, event->head.time);
	end_reading(log, READING_SOME, NULL, event->head.time);
}

/* What a process leaves behind must be read before someone removes its cgroup. */
static void glance_after_exit(struct cgroup_log *log, uint64_t time)
{
	if (time < log->glance_time + GLANCE_GAP || !g_hash_table_size(log->written))
		return;
	log->glance_time = time;
	cgroup_watch_ask(log->watch, ASK_GLANCE);
}

void cgroup_log_observe(struct cgroup_log *log, const struct event *event)
{
	cgroup_log_flush(log, event->time);
	if (event->type == EVENT_MARK)
		cgroup_watch_ask(log->watch, ASK_WHOLE);
	if (event->type != EVENT_PROCESS)
		return;
	if (event->cause == PROCESS_OOM)
		write_kill(log, (const void *)event);
	else if (event->cause == PROCESS_MOVE)
		write_entry(log, (const void *)event);
	else if (event->cause == PROCESS_EXIT)
		glance_after_exit(log, event->time);
}

bool cgroup_log_await(struct cgroup_log *log)
{
	log->has_begun = true;
	if (!log->deadline) {
		log->deadline = g_get_monotonic_time() + READ_TIMEOUT;
		cgroup_watch_ask(log->watch, ASK_AT_ONCE);
	}
	g_usleep(READ_POLL);
	if (cgroup_watch_has_answered(log->watch) || g_get_monotonic_time() >= log->deadline)
		log->deadline = 0;
	return log->deadline;
}
