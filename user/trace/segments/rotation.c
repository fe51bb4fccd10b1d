#include "trace/segments/rotation.h"

#include <inttypes.h>

#include "trace/reader.h"
#include "trace/segments/relay.h"

#define NS_PER_US 1000
/* A segment's history is so long, unless that is short beside its checkpoint. */
#define HISTORY_SHARE 16
#define MOST_HISTORY (2U << 20)
#define HISTORY_PER_CHECKPOINT 3
#define LONGEST_SEGMENT (3600 * NS_PER_SECOND)
/* The folder must hold the next checkpoint beside this one, and history and saves too. */
#define FIRST_CHECKPOINT_SHARE 4
#define CHECKPOINT_SHARE 2
/* While no segment can be written, attempts take at most a tenth of the time. */
#define RETRY_TIME (2 * NS_PER_SECOND)
#define RETRY_FACTOR 10

static int64_t clock_lead(void)
{
	return g_get_real_time() - g_get_monotonic_time();
}

void rotation_init(struct rotation *rotation, const struct keeper_options *options)
{
	*rotation = (struct rotation){options->folder,
				      options->fd,
				      store_create(),
				      checkpoint_create(),
				      .clock_lead = clock_lead(),
				      .run = (uint64_t)g_random_int() << 32 | g_random_int()};
}

void rotation_clear(struct rotation *rotation)
{
	copier_destroy(rotation->segment.copier);
	checkpoint_destroy(rotation->state);
	store_destroy(rotation->store);
	if (rotation->failure)
		g_error_free(rotation->failure);
}

/* The wall clock may have been set since the start, or the machine suspended. */
uint64_t rotation_wall_time(const struct rotation *rotation)
{
	int64_t step = clock_lead() - rotation->clock_lead;

	return rotation->header.numbers[HEADER_WALL_TIME] + rotation->now +
	       (ABS(step) < G_USEC_PER_SEC ? 0 : step * NS_PER_US);
}

static void fail(struct rotation *rotation, GError *error)
{
	if (rotation->failure)
		g_error_free(error);
	else
		rotation->failure = error;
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

struct copier *rotation_checkpoint(struct rotation *rotation, bool has_commands)
{
	struct copier *copier = copier_create(rotation->store);
	struct catalog_entry header = rotation->header;

	header.numbers[HEADER_WALL_TIME] = rotation_wall_time(rotation);
	if (!has_commands)
		header.numbers[HEADER_TARGET] = header.numbers[HEADER_LENGTHS] = 0;
	copier_write_entry(copier, &header);
	copier_write_entry(copier, &(struct catalog_entry){
					   CATALOG_SEGMENT, 2, {rotation->run, rotation->ordinal}});
	checkpoint_restate(rotation->state, NULL,
			   has_commands ? write_whole_change : write_without_command, copier);
	copier_write_change(copier, &(struct change){.type = CHANGE_READY});
	copier_end(copier, CHUNK_HISTORY);
	return copier;
}

void rotation_send(struct rotation *rotation, bool flushes)
{
	struct copier *copier = rotation->segment.copier;
	int failure = 0;

	if (!copier)
		return;
	if (flushes)
		copier_flush(copier);
	if (rotation->folder ? folder_append(rotation->folder, copier_take(copier))
			     : !(failure = copier_send(copier, rotation->fd)))
		return;
	if (failure)
		fail(rotation, trace_write_error(failure));
	g_clear_pointer(&rotation->segment.copier, copier_destroy);
	rotation->retry_due = rotation->now + RETRY_TIME;
}

static void end_segment(struct rotation *rotation)
{
	if (rotation->segment.copier)
		copier_end(rotation->segment.copier, CHUNK_END);
	rotation_send(rotation, false);
	g_clear_pointer(&rotation->segment.copier, copier_destroy);
}

static bool fits(struct rotation *rotation, uint64_t bytes, bool is_first)
{
	const struct folder_options *folder = folder_options(rotation->folder);
	bool is_too_large =
		bytes * (is_first ? FIRST_CHECKPOINT_SHARE : CHECKPOINT_SHARE) > folder->size;
	g_autofree char *text =
		g_strdup_printf("--keep is too small: one checkpoint takes %" PRIu64
				" KiB, and it must hold several. Give %" PRIu64 "M or more.",
				bytes >> 10, (bytes * HISTORY_SHARE >> 20) + 1);

	if (is_too_large && (is_first || rotation->is_ending))
		fail(rotation, g_error_new_literal(TRACE_ERROR, 0, text));
	else if (is_too_large && !rotation->has_warned)
		folder->say("warning: %s Until it fits, nothing is written.", text);
	rotation->has_warned = is_too_large;
	return !is_too_large;
}

static void check_folder(struct rotation *rotation)
{
	int failure = folder_sync(rotation->folder);

	if (failure)
		fail(rotation,
		     g_error_new(TRACE_ERROR, 0, "cannot write to %s: %s.",
				 folder_options(rotation->folder)->path, g_strerror(failure)));
}

void rotation_begin(struct rotation *rotation)
{
	struct segment_folder *folder = rotation->folder;
	bool is_first = !rotation->ordinal++;
	int64_t began = g_get_monotonic_time();

	end_segment(rotation);
	rotation->segment =
		(struct segment){rotation_checkpoint(rotation, true), .start = rotation->now};
	rotation->segment.checkpoint_bytes = copier_size(rotation->segment.copier);
	rotation->retry_due = rotation->now + RETRY_TIME +
			      (g_get_monotonic_time() - began) * NS_PER_US * RETRY_FACTOR;
	if (folder && !fits(rotation, rotation->segment.checkpoint_bytes, is_first)) {
		g_clear_pointer(&rotation->segment.copier, copier_destroy);
		return;
	}
	if (folder)
		folder_begin_segment(folder, copier_take(rotation->segment.copier),
				     (int64_t)(rotation_wall_time(rotation) / NS_PER_SECOND));
	if (folder && is_first)
		check_folder(rotation);
	if (rotation->unwritten_loss.type)
		copier_write_change(rotation->segment.copier, &rotation->unwritten_loss);
	rotation->unwritten_loss = (struct change){0};
}

bool rotation_is_due(const struct rotation *rotation)
{
	const struct segment *segment = &rotation->segment;
	struct segment_folder *folder = rotation->folder;
	uint64_t size, history;

	if (!folder || !rotation->ordinal || rotation->failure || folder_is_busy(folder))
		return false;
	if (!segment->copier)
		return rotation->now >= rotation->retry_due;
	size = folder_options(folder)->size;
	history = MAX(MIN(size / HISTORY_SHARE, MOST_HISTORY),
		      MIN(segment->checkpoint_bytes * HISTORY_PER_CHECKPOINT, size / 8));
	return copier_size(segment->copier) >= segment->checkpoint_bytes + history ||
	       rotation->now - segment->start >= LONGEST_SEGMENT;
}

void rotation_write_change(struct rotation *rotation, struct change change)
{
	struct change *loss = &rotation->unwritten_loss;

	change.time -= rotation->segment.start;
	if (rotation->segment.copier) {
		copier_write_change(rotation->segment.copier, &change);
	} else if (change.type == CHANGE_LOSS) {
		loss->type = CHANGE_LOSS;
		loss->loss.events += change.loss.events;
		loss->loss.stacks += change.loss.stacks;
		loss->loss.received += change.loss.received;
		loss->loss.marks += change.loss.marks;
	}
}

void rotation_write_entry(struct rotation *rotation, struct catalog_entry *entry)
{
	uint64_t *time = &entry->numbers[CENSUS_TIME];

	if (entry->type == CATALOG_CENSUS)
		*time -= MIN(*time, rotation->segment.start);
	if (rotation->segment.copier)
		copier_write_entry(rotation->segment.copier, entry);
}

void rotation_finish(struct rotation *rotation)
{
	struct segment_folder *folder = rotation->folder;

	rotation->is_ending = true;
	if (folder && rotation->ordinal && !rotation->failure &&
	    (folder_sync(folder) || !rotation->segment.copier))
		rotation_begin(rotation);
	end_segment(rotation);
	if (folder)
		check_folder(rotation);
}
