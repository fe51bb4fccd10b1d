#include "trace/segments/keeper.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "trace/figures.h"
#include "trace/reader.h"
#include "trace/segments/copier.h"
#include "trace/segments/relay.h"

#define NS_PER_US 1000
#define SECOND UINT64_C(1000000000)

/* Past this, the recorder waits for the keeper. It is some three million changes. */
#define MAX_BACKLOG (32U << 20)
/* A segment's history is so long, unless that is short beside its checkpoint. */
#define HISTORY_SHARE 16
#define MOST_HISTORY (2U << 20)
#define HISTORY_PER_CHECKPOINT 3
#define LONGEST_SEGMENT (3600 * SECOND)
/* The folder must hold the next checkpoint beside this one, and history and saves too. */
#define FIRST_CHECKPOINT_SHARE 4
#define CHECKPOINT_SHARE 2
/* While no segment can be written, attempts take at most a tenth of the time. */
#define RETRY_TIME (2 * SECOND)
#define RETRY_FACTOR 10
/* How long a snapshot waits for the baseline to come through. */
#define READY_TIME (5 * G_TIME_SPAN_SECOND)
/* Entries that a reader of one trace after another may hold in vain. */
#define MOST_SURPLUS 100000

enum { HEADER_WALL_TIME = 1, HEADER_TARGET = 2, HEADER_LENGTHS = 5, CENSUS_TIME = 2 };
enum { FLUSH = 0 }; /* beside the kinds of chunk */

struct parcel {
	enum chunk_kind kind;
	size_t length;
	uint8_t records[];
};

/* A trace that begins with a checkpoint. */
struct segment {
	struct copier *copier;
	uint64_t start, wall_time; /* of its time 0 */
	uint64_t checkpoint_bytes;
};

struct keeper {
	struct keeper_options options;
	struct store *store;
	GThread *thread;
	GAsyncQueue *parcels;
	_Atomic size_t backlog;
	GError *_Atomic failure;
	atomic_bool is_ready; /* it has the whole baseline */
	bool has_sent;	      /* since the last flush */

	GMutex lock; /* for all below */
	struct checkpoint *state;
	struct incident_finder *incidents;
	struct catalog_entry header;
	int64_t clock_lead; /* of the wall clock at the start, in microseconds */
	uint64_t run, ordinal;
	struct segment segment; /* with no copier while none is written */
	struct change unwritten_loss;
	struct change
		reading; /* the latest change, if more of its reading is to come; or no type */
	uint64_t now, retry_due;
	bool is_ending, has_warned;
};

static int64_t clock_lead(void)
{
	return g_get_real_time() - g_get_monotonic_time();
}

/* The wall clock may have been set since the start, or the machine suspended. */
static uint64_t wall_time_now(const struct keeper *keeper)
{
	int64_t step = clock_lead() - keeper->clock_lead;

	return keeper->header.numbers[HEADER_WALL_TIME] + keeper->now +
	       (ABS(step) < G_USEC_PER_SEC ? 0 : step * NS_PER_US);
}

static void fail(struct keeper *keeper, GError *error)
{
	if (keeper->failure)
		g_error_free(error);
	else
		keeper->failure = error;
}

static void write_whole_change(void *copier, const struct change *change)
{
	copier_write_change(copier, change);
}

static void write_without_command(void *copier, const struct change *change)
{
	struct change copy = *change;

	if (change->type == CHANGE_PROCESS_START)
		copy.identity.command = 0;
	if (change->type != CHANGE_TITLE)
		copier_write_change(copier, &copy);
}

static struct segment write_checkpoint(struct keeper *keeper, bool has_commands)
{
	struct segment segment = {copier_create(keeper->store), keeper->now,
				  .wall_time = wall_time_now(keeper)};
	struct catalog_entry header = keeper->header;

	header.numbers[HEADER_WALL_TIME] = segment.wall_time;
	if (!has_commands)
		header.numbers[HEADER_TARGET] = header.numbers[HEADER_LENGTHS] = 0;
	copier_write_entry(segment.copier, &header);
	copier_write_entry(
		segment.copier,
		&(struct catalog_entry){CATALOG_SEGMENT, 2, {keeper->run, keeper->ordinal}});
	checkpoint_restate(keeper->state, NULL,
			   has_commands ? write_whole_change : write_without_command,
			   segment.copier);
	copier_write_change(segment.copier, &(struct change){.type = CHANGE_READY});
	copier_end(segment.copier, CHUNK_HISTORY);
	segment.checkpoint_bytes = copier_size(segment.copier);
	return segment;
}

/* Passes on what the segment has gained, or gives it up. */
static void send_segment(struct keeper *keeper)
{
	struct copier *copier = keeper->segment.copier;
	struct segment_folder *folder = keeper->options.folder;
	int failure = 0;

	if (!copier || (folder ? folder_append(folder, copier_take(copier))
			       : !(failure = copier_send(copier, keeper->options.fd))))
		return;
	if (failure)
		fail(keeper, trace_write_error(failure));
	g_clear_pointer(&keeper->segment.copier, copier_destroy);
	keeper->retry_due = keeper->now + RETRY_TIME;
}

static void end_segment(struct keeper *keeper)
{
	if (keeper->segment.copier)
		copier_end(keeper->segment.copier, CHUNK_END);
	send_segment(keeper);
	g_clear_pointer(&keeper->segment.copier, copier_destroy);
}

static bool fits(struct keeper *keeper, uint64_t bytes, bool is_first)
{
	const struct folder_options *folder = folder_options(keeper->options.folder);
	bool is_too_large =
		bytes * (is_first ? FIRST_CHECKPOINT_SHARE : CHECKPOINT_SHARE) > folder->size;
	g_autofree char *text =
		g_strdup_printf("--keep is too small: one checkpoint takes %" PRIu64
				" KiB, and it must hold several. Give %" PRIu64 "M or more.",
				bytes >> 10, (bytes * HISTORY_SHARE >> 20) + 1);

	if (is_too_large && (is_first || keeper->is_ending))
		fail(keeper, g_error_new_literal(TRACE_ERROR, 0, text));
	else if (is_too_large && !keeper->has_warned)
		folder->say("warning: %s Until it fits, nothing is written.", text);
	keeper->has_warned = is_too_large;
	return !is_too_large;
}

static void check_folder(struct keeper *keeper)
{
	int failure = folder_sync(keeper->options.folder);

	if (failure)
		fail(keeper, g_error_new(TRACE_ERROR, 0, "cannot write to %s: %s.",
					 folder_options(keeper->options.folder)->path,
					 g_strerror(failure)));
}

static void begin_segment(struct keeper *keeper)
{
	struct segment_folder *folder = keeper->options.folder;
	bool is_first = !keeper->ordinal++;
	int64_t began = g_get_monotonic_time();

	end_segment(keeper);
	keeper->segment = write_checkpoint(keeper, true);
	keeper->retry_due = keeper->now + RETRY_TIME +
			    (g_get_monotonic_time() - began) * NS_PER_US * RETRY_FACTOR;
	if (folder && !fits(keeper, keeper->segment.checkpoint_bytes, is_first)) {
		g_clear_pointer(&keeper->segment.copier, copier_destroy);
		return;
	}
	if (folder)
		folder_begin_segment(folder, copier_take(keeper->segment.copier),
				     (int64_t)(keeper->segment.wall_time / SECOND));
	if (folder && is_first)
		check_folder(keeper);
	if (keeper->unwritten_loss.type)
		copier_write_change(keeper->segment.copier, &keeper->unwritten_loss);
	keeper->unwritten_loss = (struct change){0};
}

static bool is_segment_due(const struct keeper *keeper)
{
	const struct segment *segment = &keeper->segment;
	struct segment_folder *folder = keeper->options.folder;
	uint64_t size, history;

	if (!folder || !keeper->is_ready || keeper->failure || folder_is_busy(folder) ||
	    keeper->reading.type)
		return false;
	if (!segment->copier)
		return keeper->now >= keeper->retry_due;
	size = folder_options(folder)->size;
	history = MAX(MIN(size / HISTORY_SHARE, MOST_HISTORY),
		      MIN(segment->checkpoint_bytes * HISTORY_PER_CHECKPOINT, size / 8));
	return copier_size(segment->copier) >= segment->checkpoint_bytes + history ||
	       keeper->now - segment->start >= LONGEST_SEGMENT;
}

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

static void sweep(struct keeper *keeper)
{
	entry_map_ids(&keeper->header, renew_id, keeper->store);
	checkpoint_restate(keeper->state, NULL, renew_change, keeper->store);
	store_sweep(keeper->store);
	if (keeper->segment.copier && copier_forget(keeper->segment.copier) > MOST_SURPLUS &&
	    keeper->options.restarts)
		begin_segment(keeper);
	malloc_trim(0);
}

static void write_change(struct keeper *keeper, struct change change)
{
	struct change *loss = &keeper->unwritten_loss;

	change.time -= keeper->segment.start;
	if (keeper->segment.copier) {
		copier_write_change(keeper->segment.copier, &change);
	} else if (change.type == CHANGE_LOSS) {
		loss->type = CHANGE_LOSS;
		loss->loss.events += change.loss.events;
		loss->loss.stacks += change.loss.stacks;
		loss->loss.received += change.loss.received;
		loss->loss.marks += change.loss.marks;
	}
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
				    .wall_time = wall_time_now(keeper)};
	const struct change *reading = &keeper->reading;

	if (cause == INCIDENT_OVER)
		write_change(keeper,
			     (struct change){CHANGE_MARK, .time = keeper->now,
					     .process = process->process,
					     .mark.name = store_add(keeper->store, CATALOG_STRING,
								    OVER_MARK, strlen(OVER_MARK))});
	copy_string(keeper->store, process->identity.comm, incident.comm, sizeof(incident.comm));
	if (reading->type == CHANGE_READING && reading->flags == READING_MACHINE_KILL)
		incident.cgroup[0] = '/';
	else if (reading->type == CHANGE_READING)
		copy_string(keeper->store, reading->figure.cgroup, incident.cgroup,
			    sizeof(incident.cgroup));
	if (keeper->options.on_incident)
		keeper->options.on_incident(keeper->options.context, &incident);
}

static void take_change(struct keeper *keeper, const struct change *change)
{
	enum incident_cause cause;
	const struct change *process = incident_before(keeper->incidents, change, &cause);

	keeper->now = change->time;
	if (process)
		report_incident(keeper, process, cause);
	keeper->reading.type = 0;
	if (change->type == CHANGE_FIGURE ||
	    (change->type == CHANGE_READING && change->flags >= READING_CGROUP_KILL))
		keeper->reading = *change;
	checkpoint_apply(keeper->state, change);
	if (change->type == CHANGE_READY) {
		keeper->is_ready = true;
		begin_segment(keeper);
	} else if (change->type == CHANGE_TICK && change->flags == TICK_ENDS_ROUND) {
		sweep(keeper);
	} else {
		write_change(keeper, *change);
	}
	process = incident_after(keeper->incidents, change, &cause);
	if (process)
		report_incident(keeper, process, cause);
}

static void take_entry(struct keeper *keeper, struct catalog_entry *entry)
{
	uint64_t *time = &entry->numbers[CENSUS_TIME];

	if (entry->type == CATALOG_CENSUS)
		*time -= MIN(*time, keeper->segment.start);
	if (entry->type == CATALOG_HEADER)
		keeper->header = *entry;
	else if (entry->type == CATALOG_WALL_TIME)
		keeper->header.numbers[HEADER_WALL_TIME] = entry->numbers[0];
	else if ((entry->type != CATALOG_LINES || store_set_lines(keeper->store, entry)) &&
		 keeper->segment.copier)
		copier_write_entry(keeper->segment.copier, entry);
}

static void finish(struct keeper *keeper)
{
	struct segment_folder *folder = keeper->options.folder;

	keeper->is_ending = true;
	if (folder && keeper->is_ready && !keeper->failure &&
	    (folder_sync(folder) || !keeper->segment.copier))
		begin_segment(keeper);
	end_segment(keeper);
	if (folder)
		check_folder(keeper);
}

static void take_parcel(struct keeper *keeper, const struct parcel *parcel)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&keeper->lock);
	struct span records = {parcel->records, parcel->records + parcel->length, false}, fields;
	struct change_codec codec = {0};
	struct catalog_entry entry;

	if (parcel->kind == CHUNK_CATALOG) {
		for (uint64_t type; record_next(&records, &type, &fields);
		     take_entry(keeper, &entry))
			entry_decode(&entry, type, fields);
		return;
	}
	for (const struct change *change; (change = change_decode(&codec, &records));)
		take_change(keeper, change);
	if (parcel->kind == CHUNK_END)
		finish(keeper);
	else if (is_segment_due(keeper))
		begin_segment(keeper);
	else if (!parcel->kind && keeper->segment.copier)
		copier_flush(keeper->segment.copier);
	send_segment(keeper);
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
	keeper->store = store_create();
	keeper->parcels = g_async_queue_new();
	keeper->state = checkpoint_create();
	keeper->incidents = incident_finder_create(keeper->state, options->save_over);
	keeper->clock_lead = clock_lead();
	keeper->run = (uint64_t)g_random_int() << 32 | g_random_int();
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
	copier_destroy(keeper->segment.copier);
	incident_finder_destroy(keeper->incidents);
	checkpoint_destroy(keeper->state);
	g_async_queue_unref(keeper->parcels);
	store_destroy(keeper->store);
	if (keeper->failure)
		g_error_free(keeper->failure);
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

static bool flush(void *context, bool is_last, GError **error)
{
	struct keeper *keeper = context;

	if (is_last)
		stop(keeper);
	else if (keeper->has_sent)
		send_parcel(keeper, (enum chunk_kind)FLUSH, NULL, 0);
	if (!keeper->failure)
		return true;
	g_propagate_error(error, g_error_copy(keeper->failure));
	return false;
}

struct trace_writer *keeper_create_writer(struct keeper *keeper, const struct trace_header *header)
{
	return trace_writer_relay(&(struct writer_relay){keeper->store, take_chunk, flush, keeper},
				  header);
}

int keeper_snapshot(struct keeper *keeper)
{
	int64_t deadline = g_get_monotonic_time() + READY_TIME;
	g_autoptr(Copier) copier = NULL;
	int fd;

	for (; !keeper->is_ready; g_usleep(G_TIME_SPAN_MILLISECOND))
		if (g_get_monotonic_time() > deadline)
			return -1;
	g_mutex_lock(&keeper->lock);
	copier = write_checkpoint(keeper, false).copier;
	g_mutex_unlock(&keeper->lock);
	copier_end(copier, CHUNK_END);
	fd = memfd_create("snapshot", MFD_CLOEXEC);
	if (fd >= 0 && !copier_send(copier, fd) && !lseek(fd, 0, SEEK_SET))
		return fd;
	close(fd);
	return -1;
}
