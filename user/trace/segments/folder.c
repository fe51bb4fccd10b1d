#include "trace/segments/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/reader.h"
#include "trace/segments/folder_state.h"
#include "trace/segments/relay.h"

/* A file has this name until it is a whole trace or page. */
#define UNFINISHED ".unfinished"
/* What may wait for the disk, beside a checkpoint. */
#define MAX_BACKLOG (16U << 20)
/* Left free where that can be: file systems take more than a file holds. */
#define SPARE_SHARE 16

enum task_type { TASK_BEGIN, TASK_APPEND, TASK_SYNC, TASK_STOP };

struct task {
	enum task_type type;
	GBytes *bytes;
	int64_t time;
	GAsyncQueue *done; /* of TASK_SYNC */
};

/* Its end chunk takes the place of the one that ends its checkpoint. */
static bool cut_to_checkpoint(int fd, uint64_t *size)
{
	g_autoptr(GByteArray) nothing = g_byte_array_new(), end = g_byte_array_new();
	off_t at = sizeof(struct file_header);

	for (struct chunk_header header; pread(fd, &header, sizeof(header), at) == sizeof(header);
	     at += (off_t)sizeof(header) + GUINT32_FROM_LE(header.stored_bytes)) {
		if (GUINT32_FROM_LE(header.kind) < CHUNK_END)
			continue;
		chunk_append(end, CHUNK_END, GUINT32_FROM_LE(header.sequence), nothing);
		*size = at + end->len;
		return !ftruncate(fd, (off_t)*size) &&
		       pwrite(fd, end->data, end->len, at) == end->len;
	}
	return false;
}

static bool thin(const struct segment_folder *folder, struct listed_file *segment)
{
	g_autofree char *name = segment_name(segment->number, segment->time, true);
	int at = folder->options.fd;
	int fd = openat(at, segment->name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;
	uint64_t size = 0;

	/* Someone may have linked it elsewhere, to keep it. */
	segment->is_thinned = !fstat(fd, &status) && status.st_nlink == 1 &&
			      cut_to_checkpoint(fd, &size) &&
			      !renameat(at, segment->name, at, name);
	close(fd);
	if (!segment->is_thinned)
		return false;
	g_free(segment->name);
	segment->name = g_steal_pointer(&name);
	segment->bytes = in_blocks(size);
	return true;
}

/* `size` is what the folder may hold. */
static bool shrink_history(struct segment_folder *folder, uint64_t size)
{
	guint closed = folder->segments->len - (folder->fd >= 0);
	guint index = next_segment_to_go(folder->segments, closed, size);
	struct listed_file *segment = index == NO_FILE ? NULL : listed_at(folder->segments, index);

	if (segment && (segment->is_thinned || !thin(folder, segment))) {
		unlinkat(folder->options.fd, segment->name, 0);
		g_array_remove_index(folder->segments, index);
	}
	return segment;
}

static uint64_t used(const struct segment_folder *folder)
{
	return listed_bytes(folder->segments) + folder->other_bytes;
}

bool folder_make_room(struct segment_folder *folder, uint64_t bytes)
{
	uint64_t size = folder->options.size;

	while (used(folder) + bytes > size - size / SPARE_SHARE && shrink_history(folder, size))
		continue;
	folder->most_used = MAX(folder->most_used, used(folder));
	return used(folder) + bytes <= size;
}

/* Saves are the last to go. */
static bool make_room_for_segment(struct segment_folder *folder, uint64_t bytes)
{
	while (!folder_make_room(folder, bytes))
		if (!folder_remove_save(folder, NULL))
			return false;
	return true;
}

/* On a full disk old history gives way, but not all: another writer may take each byte it frees. */
static int write_on(struct segment_folder *folder, int fd, GBytes *bytes)
{
	off_t start = lseek(fd, 0, SEEK_CUR);
	int failure;

	while ((failure =
			write_whole(fd, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))) &&
	       !ftruncate(fd, start) && (failure == ENOSPC || failure == EDQUOT) &&
	       used(folder) > folder->most_used / 2 && folder->segments->len > 2 &&
	       shrink_history(folder, used(folder)))
		lseek(fd, start, SEEK_SET);
	return failure;
}

int folder_write_new(struct segment_folder *folder, int at, const char *name, GBytes *bytes)
{
	int fd, failure;

	unlinkat(at, UNFINISHED, 0);
	fd = openat(at, UNFINISHED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -1;
	/* Some file systems have no owners. */
	G_GNUC_UNUSED int owned = fchown(fd, folder->options.owner, folder->options.group);
	failure = write_on(folder, fd, bytes);
	if (!failure && !renameat(at, UNFINISHED, at, name))
		return fd;
	failure = failure ?: errno;
	close(fd);
	unlinkat(at, UNFINISHED, 0);
	errno = failure;
	return -1;
}

static void end_segment(struct segment_folder *folder, int failure)
{
	if (folder->fd >= 0)
		close(folder->fd);
	folder->fd = -1;
	folder->failure = failure;
	if (failure && !folder->has_warned && folder->written)
		folder->options.say("warning: cannot write to %s: %s. The recording goes on, and "
				    "its history will have a gap.",
				    folder->options.path, g_strerror(failure));
	folder->has_warned |= failure != 0;
}

static uint64_t next_number(const GArray *segments)
{
	return segments->len ? listed_at(segments, segments->len - 1)->number + 1 : 1;
}

static int begin_segment(struct segment_folder *folder, const struct task *task)
{
	struct listed_file segment = {.bytes = in_blocks(g_bytes_get_size(task->bytes)),
				      .time = task->time};

	g_array_unref(folder->segments);
	folder->segments = list_segments(folder->options.fd);
	segment.number = MAX(next_number(folder->segments), folder->first_number);
	folder_count_saves(folder);
	while (has_too_many_checkpoints(folder->segments))
		shrink_history(folder, folder->options.size);
	if (!make_room_for_segment(folder, segment.bytes))
		return EDQUOT;
	segment.name = segment_name(segment.number, segment.time, false);
	folder->fd = folder_write_new(folder, folder->options.fd, segment.name, task->bytes);
	if (folder->fd < 0) {
		g_free(segment.name);
		return errno;
	}
	listing_add(folder->segments, segment);
	folder->written = g_bytes_get_size(task->bytes);
	if (folder->has_warned)
		folder->options.say("writing to %s again.", folder->options.path);
	folder->has_warned = false;
	return 0;
}

static int append(struct segment_folder *folder, GBytes *bytes)
{
	uint64_t size = folder->written + g_bytes_get_size(bytes);
	int failure = make_room_for_segment(folder, in_blocks(size) - in_blocks(folder->written))
			      ? write_on(folder, folder->fd, bytes)
			      : EDQUOT;

	if (!failure) {
		folder->written = size;
		listed_at(folder->segments, folder->segments->len - 1)->bytes = in_blocks(size);
	}
	return failure;
}

static void do_task(struct segment_folder *folder, const struct task *task)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&folder->lock);
	int failure = 0;

	if (task->type == TASK_BEGIN) {
		end_segment(folder, 0);
		failure = begin_segment(folder, task);
	} else if (task->type == TASK_APPEND && folder->fd >= 0) {
		failure = append(folder, task->bytes);
	}
	if (failure)
		end_segment(folder, failure);
	folder->begins -= task->type == TASK_BEGIN;
	if (task->type == TASK_APPEND)
		folder->backlog -= g_bytes_get_size(task->bytes);
}

static void *run_tasks(void *context)
{
	struct segment_folder *folder = context;

	for (bool stops = false; !stops;) {
		g_autofree struct task *task = g_async_queue_pop(folder->tasks);

		do_task(folder, task);
		g_clear_pointer(&task->bytes, g_bytes_unref);
		if (task->done)
			g_async_queue_push(task->done, folder);
		g_clear_pointer(&task->done, g_async_queue_unref);
		stops = task->type == TASK_STOP;
	}
	return NULL;
}

static void add_task(struct segment_folder *folder, struct task task)
{
	g_async_queue_push(folder->tasks, g_memdup2(&task, sizeof(task)));
}

struct segment_folder *folder_open(const struct folder_options *options, GError **error)
{
	struct segment_folder *folder = g_new0(struct segment_folder, 1);

	folder->options = *options;
	folder->tasks = g_async_queue_new();
	folder->segments = list_segments(options->fd);
	folder->first_number = next_number(folder->segments);
	folder->fd = -1;
	g_mutex_init(&folder->lock);
	if (flock(options->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		trace_fail(error,
			   "another recording is writing to %s. Choose another place with -o.",
			   options->path);
	else
		folder->thread = g_thread_try_new("folder", run_tasks, folder, error);
	if (!folder->thread)
		g_clear_pointer(&folder, folder_close);
	return folder;
}

void folder_close(struct segment_folder *folder)
{
	if (!folder)
		return;
	if (folder->thread) {
		add_task(folder, (struct task){.type = TASK_STOP});
		g_thread_join(folder->thread);
	}
	end_segment(folder, 0);
	close(folder->options.fd);
	g_async_queue_unref(folder->tasks);
	g_array_unref(folder->segments);
	g_mutex_clear(&folder->lock);
	g_free(folder);
}

const struct folder_options *folder_options(const struct segment_folder *folder)
{
	return &folder->options;
}

uint64_t folder_first_number(const struct segment_folder *folder)
{
	return folder->first_number;
}

void folder_begin_segment(struct segment_folder *folder, GBytes *checkpoint, int64_t time)
{
	folder->begins++;
	add_task(folder, (struct task){TASK_BEGIN, checkpoint, .time = time});
}

bool folder_append(struct segment_folder *folder, GBytes *bytes)
{
	/* Until a new segment has begun, the failure is its predecessor's. */
	bool goes_on = folder->backlog < MAX_BACKLOG && (folder->begins || !folder->failure);

	if (goes_on && g_bytes_get_size(bytes)) {
		folder->backlog += g_bytes_get_size(bytes);
		add_task(folder, (struct task){TASK_APPEND, .bytes = g_bytes_ref(bytes)});
	}
	g_bytes_unref(bytes);
	return goes_on;
}

bool folder_is_busy(struct segment_folder *folder)
{
	return folder->begins || folder->backlog > MAX_BACKLOG / 2;
}

int folder_sync(struct segment_folder *folder)
{
	g_autoptr(GAsyncQueue) done = g_async_queue_new();

	add_task(folder, (struct task){TASK_SYNC, .done = g_async_queue_ref(done)});
	g_async_queue_pop(done);
	return folder->failure;
}
