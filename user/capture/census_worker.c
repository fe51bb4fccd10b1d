#include "capture/census_worker.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/files/descriptors.h"
#include "symbols/files/proc.h"
#include "symbols/files/remote.h"
#include "symbols/files/roots.h"
#include "symbols/sandbox/message.h"

#define WORKER_MEMORY (256 << 20)
/* A hostile heap can keep a walker busy without counting anything. */
#define PATIENCE_SECONDS 60
#define PIECE_BYTES (32 << 10)

static const char *const process_files[] = {"mem", "pagemap", "smaps"};

/* From the worker. A file comes in answer to WANTS_FILE, and the result follows IS_DONE. */
struct worker_message {
	enum { HAS_COUNTED, WANTS_FILE, IS_DONE } kind;
	uint64_t first, second;
};

static void tell(int socket, struct worker_message message)
{
	message_send(socket, &message, sizeof(message), -1);
}

static void tell_progress(void *socket, int64_t done, int64_t total)
{
	tell(*(int *)socket, (struct worker_message){HAS_COUNTED, done, total});
}

static int ask_for_file(void *socket, uint64_t start, uint64_t end)
{
	char answer;
	int fd;

	tell(*(int *)socket, (struct worker_message){WANTS_FILE, start, end});
	file_receive(*(int *)socket, &answer, sizeof(answer), &fd);
	return fd;
}

static size_t result_size(const struct census_result *result)
{
	return offsetof(struct census_result, groups) +
	       MIN(result->group_count, CENSUS_MAX_GROUPS) * sizeof(*result->groups);
}

static void serve(int socket, uint64_t memory G_GNUC_UNUSED, unsigned descriptors G_GNUC_UNUSED)
{
	struct memory_source source = {.open_file = ask_for_file, .context = &socket};
	int *files[] = {&source.memory, &source.pagemap, &source.smaps};
	static struct census_result result;

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		if (!message_receive(socket, &source.zero_frame, sizeof(source.zero_frame),
				     files[i]))
			return;
	census_take(&source, &(struct census_progress){tell_progress, &socket}, &result);
	tell(socket, (struct worker_message){.kind = IS_DONE});
	for (size_t sent = 0; sent < result_size(&result); sent += PIECE_BYTES)
		message_send(socket, (char *)&result + sent,
			     MIN(result_size(&result) - sent, PIECE_BYTES), -1);
}

struct sandbox census_sandbox_open(void)
{
	return sandbox_open("rssblame-census", serve);
}

int census_open_process(pid_t pid)
{
	g_autofree char *path = proc_path(pid, "");

	return path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

static bool has_memory(int process, pid_t thread)
{
	g_autofree char *link = g_strdup_printf("task/%d/exe", thread);
	char path;

	/* A link that we may not read is still there. */
	return readlinkat(process, link, &path, sizeof(path)) > 0 || errno == EACCES;
}

pid_t census_live_thread(int process)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/task", process);
	g_autoptr(GArray) threads = list_numbers(path);

	for (guint i = 0; i < threads->len; i++)
		if (has_memory(process, g_array_index(threads, pid_t, i)))
			return g_array_index(threads, pid_t, i);
	return 0;
}

/* As /proc/TID, since a folder in task/ has no map_files. */
static int open_live_thread(int process, pid_t *thread)
{
	while ((*thread = census_live_thread(process))) {
		int folder = census_open_process(*thread);

		/* Or else it has just ended, and the number may be another process's. */
		if (has_memory(process, *thread))
			return folder;
		if (folder >= 0)
			close(folder);
	}
	errno = ESRCH;
	return -1;
}

int census_open_mapped(int process, uint64_t start, uint64_t end, bool is_guarded)
{
	pid_t thread;
	int folder = open_live_thread(process, &thread), fd;
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d/map_files/%" PRIx64 "-%" PRIx64,
						folder, start, end);
	struct stat status;

	if (folder < 0)
		return -1;
	fd = (is_guarded ? root_open_guarded : root_open)(NULL, link, 0, &status);
	close(folder);
	return fd;
}

/* A page that is read before it is written maps it. */
static uint64_t find_zero_frame(void)
{
	volatile char *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t frame = page != MAP_FAILED && !*page ? proc_own_frame((uintptr_t)page) : 0;

	munmap((void *)page, PAGE_BYTES);
	return frame ?: UINT64_MAX;
}

static bool send_files(int socket, int folder)
{
	uint64_t zero_frame = find_zero_frame();

	for (size_t i = 0; i < G_N_ELEMENTS(process_files); i++) {
		int fd = openat(folder, process_files[i], O_RDONLY | O_CLOEXEC);

		if (fd < 0)
			return false;
		message_send(socket, &zero_frame, sizeof(zero_frame), fd);
		close(fd);
	}
	return true;
}

static size_t receive_by(int socket, int64_t deadline, void *bytes, size_t capacity)
{
	int64_t left = deadline - g_get_monotonic_time();

	return left > 0 && poll(&(struct pollfd){socket, POLLIN, 0}, 1, (int)(left / 1000)) > 0
		       ? message_receive(socket, bytes, capacity, NULL)
		       : 0;
}

static int64_t new_deadline(void)
{
	return g_get_monotonic_time() + PATIENCE_SECONDS * G_USEC_PER_SEC;
}

static bool await_result(int socket, int process, const struct census_progress *progress,
			 struct census_result *result)
{
	struct worker_message message = {0};
	int64_t deadline = new_deadline();
	size_t size = 0, piece = 1;

	result->group_count = 0;
	while (message.kind != IS_DONE) {
		if (receive_by(socket, deadline, &message, sizeof(message)) != sizeof(message))
			return false;
		if (message.kind == WANTS_FILE) {
			int fd = census_open_mapped(process, message.first, message.second, true);

			file_send(socket, "", 1, fd);
			if (fd >= 0)
				close(fd);
		} else if (message.kind == HAS_COUNTED) {
			deadline = new_deadline();
			if (progress)
				progress->report(progress->context, (int64_t)message.first,
						 (int64_t)message.second);
		}
	}
	for (; piece && size < result_size(result); size += piece)
		piece = receive_by(socket, deadline, (char *)result + size, sizeof(*result) - size);
	return size == result_size(result) && result->group_count <= CENSUS_MAX_GROUPS;
}

/* The worker may have fallen to the heap that it read. */
static void take_result(struct census *census, struct census_result *result)
{
	result->refusal[sizeof(result->refusal) - 1] = '\0';
	census->refusal = census_keep_text(census, result->refusal);
	census->anonymous = census_clamp(result->anonymous);
	census->swapped = census_clamp(result->swapped);
	for (enum allocator allocator = 0; allocator < ALLOCATOR_COUNT; allocator++)
		for (enum heap_figure figure = 0; figure < HEAP_FIGURES; figure++)
			census->bytes[allocator][figure] =
				census_clamp(result->bytes[allocator][figure]);
	for (uint32_t i = 0; i < result->group_count; i++) {
		struct result_group *group = &result->groups[i];

		group->type[sizeof(group->type) - 1] = '\0';
		census_add_group(census, (struct census_group){
						 census_keep_text(census, group->type),
						 group->block_size, group->blocks, group->bytes});
	}
}

/* Its memory reads as empty from its exit or exec on, and a walk would just end early. */
static bool is_still_there(int memory)
{
	char byte;

	return pread(memory, &byte, 1, 0) != 0;
}

static void count(struct sandbox *sandbox, int process, const struct census_progress *progress,
		  struct census *census, struct census_result *result)
{
	pid_t thread;
	int folder = open_live_thread(process, &thread);
	bool is_locked = folder >= 0 && proc_is_locked(thread);
	int memory = folder < 0 || is_locked ? -1 : openat(folder, "mem", O_RDONLY | O_CLOEXEC);
	int socket = memory < 0 ? -1 : sandbox_start_worker(sandbox, WORKER_MEMORY);
	bool has_begun = socket >= 0 && send_files(socket, folder);
	int cause = errno;
	bool is_done = has_begun && await_result(socket, process, progress, result);

	/* Its smaps ends with it, so the worker may have seen only a part. */
	if (thread && !has_memory(process, thread) && census_live_thread(process)) {
		census->refusal = "the thread through which it was read ended meanwhile; try again";
	} else if (is_locked) {
		census->refusal = "it hangs with its memory locked";
	} else if (memory >= 0 ? !is_still_there(memory) : cause == ESRCH || cause == ENOENT) {
		census->refusal = "it has exited or run another program, or is a kernel thread";
	} else if (!has_begun) {
		g_autofree char *reason =
			g_strconcat("its memory cannot be opened: ", g_strerror(cause), NULL);

		census->refusal = census_keep_text(census, reason);
	} else if (!is_done) {
		census->refusal = "the process that reads it died, or got no further for a minute";
	} else {
		take_result(census, result);
	}
	sandbox_end_worker(sandbox);
	if (socket >= 0)
		close(socket);
	if (memory >= 0)
		close(memory);
	if (folder >= 0)
		close(folder);
}

struct census *census_run(struct sandbox *sandbox, int process, int64_t epoch,
			  const struct census_progress *progress, struct census_result *result)
{
	struct census *census = census_create();
	int64_t began = g_get_monotonic_time();

	count(sandbox, process, progress, census, result);
	census->duration = (g_get_monotonic_time() - began) * 1000;
	census->time = (began - epoch) * 1000 + census->duration / 2;
	return census;
}
