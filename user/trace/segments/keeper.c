#include "trace/segments/keeper.h"

#include <malloc.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "trace/figures.h"
#include "trace/segments/relay.h"
#include "trace/segments/rotation.h"

/* Past this, the recorder waits for the keeper. It is some three million changes. */
#define MAX_BACKLOG (32U << 20)
/* How long the baseline may take to come through. */
#define READY_TIME (5 * G_TIME_SPAN_SECOND)
/* Entries that a reader of one trace after another may hold in vain. */
#define MOST_SURPLUS 100000

enum { FLUSH = 0 }; /* beside the kinds of chunk */

struct parcel {
	enum chunk_kind kind;
	size_t length;
	uint8_t records[];
};

struct keeper {
	struct keeper_options options;
	GThread *thread;
	GAsyncQueue *parcels;
	_Atomic size_t backlog;
	atomic_bool is_ready; /* the first segment has begun, or failed to */
	bool has_sent;	      /* since the last flush */

	GMutex lock; /* for all below */
	struct rotation rotation;
	struct incident_finder *incidents;
	/* The latest change, if more of its reading is to come; or else it has no type. */
	struct change reading;
};

static uint32_t renew_id(void *store, enum catalog_type type, uint32_t id)
{
	store_renew(store, type, id);
	return id;
}

static void renew_change(void *store, const struct change *change)
{
	struct change copy = *change;

	change_map_ids(&copy, renew_id, store);
}

static void sweep(struct rotation *rotation, bool restarts)
{
	struct copier *copier = rotation->segment.copier;

	entry_map_ids(&rotation->header, renew_id, rotation->store);
	checkpoint_restate(rotation->state, NULL, renew_change, rotation->store);
	store_sweep(rotation->store);
	if (copier && copier_forget(copier) > MOST_SURPLUS && restarts)
		rotation_begin(rotation);
	malloc_trim(0);
}

static void copy_string(struct store *store, uint32_t id, char *zeros, size_t size)
{
	struct span text;

	if (store_find(store, CATALOG_STRING, id, &text))
		memcpy(zeros, text.at, MIN((size_t)(text.end - text.at), size - 1));
}

static void report_incident(struct keeper *keeper, const struct change *process,
			    enum incident_cause cause)
{
	struct incident incident = {cause, process->identity.pid,
				    .wall_time = rotation_wall_time(&keeper->rotation)};
	const struct change *reading = &keeper->reading;

	if (cause == INCIDENT_OVER)
		rotation_write_change(
			&keeper->rotation,
			(struct change){CHANGE_MARK, .time = keeper->rotation.now,
					.process = process->process,
					.mark.name =
						store_add(keeper->rotation.store, CATALOG_STRING,
							  OVER_MARK, strlen(OVER_MARK))});
	copy_string(keeper->rotation.store, process->identity.comm, incident.comm,
		    sizeof(incident.comm));
	if (reading->type == CHANGE_READING && reading->flags == READING_MACHINE_KILL)
		incident.cgroup[0] = '/';
	else if (reading->type == CHANGE_READING)
		copy_string(keeper->rotation.store, reading->figure.cgroup, incident.cgroup,
			    sizeof(incident.cgroup));
	if (keeper->options.on_incident)
		keeper->options.on_incident(keeper->options.context, &incident);
}

static void take_change(struct keeper *keeper, const struct change *change)
{
	enum incident_cause cause;
	const struct change *process = incident_before(keeper->incidents, change, &cause);

	keeper->rotation.now = change->time;
	if (process)
		report_incident(keeper, process, cause);
	keeper->reading.type = 0;
	if (change->type == CHANGE_FIGURE ||
	    (change->type == CHANGE_READING && change->flags >= READING_CGROUP_KILL))
		keeper->reading = *change;
	checkpoint_apply(keeper->rotation.state, change);
	if (change->type == CHANGE_READY) {
		rotation_begin(&keeper->rotation);
		keeper->is_ready = true;
	} else if (change->type == CHANGE_TICK && change->flags == TICK_ENDS_ROUND) {
		sweep(&keeper->rotation, keeper->options.restarts);
	} else {
		rotation_write_change(&keeper->rotation, *change);
	}
	process = incident_after(keeper->incidents, change, &cause);
	if (process)
		report_incident(keeper, process, cause);
}

static void take_entry(struct rotation *rotation, struct catalog_entry *entry)
{
	if (entry->type == CATALOG_HEADER)
		rotation->header = *entry;
	else if (entry->type == CATALOG_WALL_TIME)
		rotation->header.numbers[HEADER_WALL_TIME] = entry->numbers[0];
	else if (entry->type != CATALOG_LINES || store_set_lines(rotation->store, entry))
		rotation_write_entry(rotation, entry);
}

static void take_parcel(struct keeper *keeper, const struct parcel *parcel)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&keeper->lock);
	struct span records = {parcel->records, parcel->records + parcel->length, false}, fields;
	struct change_codec codec = {0};
	struct catalog_entry entry;

	if (parcel->kind == CHUNK_CATALOG) {
		for (uint64_t type; record_next(&records, &type, &fields);
		     take_entry(&keeper->rotation, &entry))
			entry_decode(&entry, type, fields);
		return;
	}
	for (const struct change *change; (change = change_decode(&codec, &records));)
		take_change(keeper, change);
	if (parcel->kind == CHUNK_END)
		rotation_finish(&keeper->rotation);
	else if (!keeper->reading.type && rotation_is_due(&keeper->rotation))
		rotation_begin(&keeper->rotation);
	rotation_send(&keeper->rotation, !parcel->kind);
}

static void *run(void *context)
{
	struct keeper *keeper = context;

	for (void *parcel; (parcel = g_async_queue_pop(keeper->parcels)) != keeper;
	     g_free(parcel)) {
		take_parcel(keeper, parcel);
		keeper->backlog -= ((struct parcel *)parcel)->length;
	}
	return NULL;
}

struct keeper *keeper_create(const struct keeper_options *options, GError **error)
{
	struct keeper *keeper = g_new0(struct keeper, 1);

	keeper->options = *options;
	keeper->parcels = g_async_queue_new();
	rotation_init(&keeper->rotation, options);
	keeper->incidents = incident_finder_create(keeper->rotation.state, options->save_over);
	g_mutex_init(&keeper->lock);
	keeper->thread = g_thread_try_new("keeper", run, keeper, error);
	if (!keeper->thread)
		g_clear_pointer(&keeper, keeper_destroy);
	return keeper;
}

static void stop(struct keeper *keeper)
{
	if (!keeper->thread)
		return;
	g_async_queue_push(keeper->parcels, keeper);
	g_thread_join(g_steal_pointer(&keeper->thread));
}

void keeper_destroy(struct keeper *keeper)
{
	if (!keeper)
		return;
	stop(keeper);
	incident_finder_destroy(keeper->incidents);
	rotation_clear(&keeper->rotation);
	g_async_queue_unref(keeper->parcels);
	g_mutex_clear(&keeper->lock);
	g_free(keeper);
}

static void send_parcel(struct keeper *keeper, enum chunk_kind kind, const void *records,
			size_t length)
{
	struct parcel *parcel = g_malloc(sizeof(*parcel) + length);

	*parcel = (struct parcel){kind, length};
	if (length)
		memcpy(parcel->records, records, length);
	while (keeper->backlog > MAX_BACKLOG)
		g_usleep(G_TIME_SPAN_MILLISECOND);
	keeper->backlog += length;
	keeper->has_sent = kind;
	g_async_queue_push(keeper->parcels, parcel);
}

static void take_chunk(void *keeper, enum chunk_kind kind, const GByteArray *records)
{
	send_parcel(keeper, kind, records->data, records->len);
}

static bool check(const struct keeper *keeper, GError **error)
{
	const GError *failure = keeper->rotation.failure;

	if (failure)
		g_propagate_error(error, g_error_copy(failure));
	return !failure;
}

static bool flush(void *context, bool is_last, GError **error)
{
	struct keeper *keeper = context;

	if (is_last)
		stop(keeper);
	else if (keeper->has_sent)
		send_parcel(keeper, (enum chunk_kind)FLUSH, NULL, 0);
	return check(keeper, error);
}

struct trace_writer *keeper_create_writer(struct keeper *keeper, const struct trace_header *header)
{
	return trace_writer_relay(
		&(struct writer_relay){keeper->rotation.store, take_chunk, flush, keeper}, header);
}

bool keeper_await_start(struct keeper *keeper, GError **error)
{
	int64_t deadline = g_get_monotonic_time() + READY_TIME;

	while (!keeper->is_ready && g_get_monotonic_time() < deadline)
		g_usleep(G_TIME_SPAN_MILLISECOND);
	return check(keeper, error);
}

int keeper_snapshot(struct keeper *keeper)
{
	g_autoptr(Copier) copier = NULL;
	int fd;

	if (!keeper_await_start(keeper, NULL) || !keeper->is_ready)
		return -1;
	g_mutex_lock(&keeper->lock);
	copier = rotation_checkpoint(&keeper->rotation, false);
	g_mutex_unlock(&keeper->lock);
	copier_end(copier, CHUNK_END);
	fd = memfd_create("snapshot", MFD_CLOEXEC);
	if (fd >= 0 && !copier_send(copier, fd) && !lseek(fd, 0, SEEK_SET))
		return fd;
	close(fd);
	return -1;
}
