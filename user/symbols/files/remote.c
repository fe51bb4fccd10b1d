#include "symbols/files/remote.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "symbols/files/courier.h"
#include "symbols/sandbox/message.h"
#include "symbols/sandbox/sandbox.h"

#define PATIENCE_MS 1000
/* So that a server which is always a little too late cannot take most of the recorder's time. */
#define LEAST_OUTAGE (3 * G_TIME_SPAN_SECOND)
/* With so many, every remote device counts as down. */
#define MAX_OUTAGES 64

struct outage {
	dev_t device;
	int reply; /* of the call that has not returned */
	int64_t began;
};

static struct sandbox courier;
static _Thread_local dev_t first_failure;

static GMutex lock;
static GArray *devices; /* dev_t, by descriptor */
static GArray *outages;

void remote_start(void)
{
	courier = sandbox_fork("rssblame-files", courier_serve);
	devices = g_array_new(false, true, sizeof(dev_t));
	outages = g_array_new(false, false, sizeof(struct outage));
}

void remote_stop(void)
{
	sandbox_close(&courier);
	for (guint i = 0; i < outages->len; i++)
		close(g_array_index(outages, struct outage, i).reply);
	g_clear_pointer(&outages, g_array_unref);
	g_clear_pointer(&devices, g_array_unref);
}

bool remote_is_started(void)
{
	return devices;
}

static void set_device(int fd, dev_t device)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);

	g_array_set_size(devices, MAX(devices->len, (guint)fd + 1));
	g_array_index(devices, dev_t, fd) = device;
}

static dev_t device_of(int fd)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);

	return g_array_index(devices, dev_t, fd);
}

static void begin_outage(dev_t device, int reply)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);

	g_array_append_vals(outages, &(struct outage){device, reply, g_get_monotonic_time()}, 1);
}

static bool has_answer(int reply, int milliseconds)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){reply, POLLIN, 0}, 1, milliseconds)) > 0;
}

bool remote_is_down(dev_t device)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
	bool is_down = false;

	for (guint i = outages->len; i-- > 0;) {
		const struct outage *outage = &g_array_index(outages, struct outage, i);

		if (g_get_monotonic_time() - outage->began < LEAST_OUTAGE ||
		    !has_answer(outage->reply, 0)) {
			is_down |= outage->device == device;
		} else {
			close(outage->reply);
			g_array_remove_index_fast(outages, i);
		}
	}
	return is_down || outages->len >= MAX_OUTAGES;
}

static void note_failure(dev_t device)
{
	first_failure = first_failure ?: device;
}

dev_t remote_take_failure(void)
{
	dev_t device = first_failure;

	first_failure = 0;
	return device;
}

/* Sends one end of a new pair of sockets along, and returns the other, or -1. */
static int send_with_socket(int socket, const void *bytes, size_t size)
{
	int ends[2];

	if (!message_connect(ends))
		return -1;
	if (!message_send(socket, bytes, size, ends[1])) {
		close(ends[0]);
		ends[0] = -1;
	}
	close(ends[1]);
	return ends[0];
}

/* Returns a socket in which the answer waits, or -1. */
static int ask(int fd, struct courier_request request)
{
	dev_t device = device_of(fd);
	int reply = remote_is_down(device) ? -1 : send_with_socket(fd, &request, sizeof(request));

	if (reply >= 0 && has_answer(reply, PATIENCE_MS))
		return reply;
	if (reply >= 0)
		begin_outage(device, reply);
	note_failure(device);
	shutdown(fd, SHUT_RDWR);
	return -1;
}

/* Returns the answer's size, or -1. */
static ssize_t call(int fd, struct courier_request request, void *answer)
{
	int reply = ask(fd, request);
	size_t size;

	if (reply < 0)
		return -1;
	size = message_receive(reply, answer, request.size, NULL);
	close(reply);
	return (ssize_t)size;
}

int remote_open(dev_t device, int top, const char *path, int flags, struct stat *status)
{
	struct courier_opening opening = {.flags = flags};
	int fd;

	if (remote_is_down(device)) {
		note_failure(device);
		return -1;
	}
	if (g_strlcpy(opening.path, path, sizeof(opening.path)) >= sizeof(opening.path))
		return -1;
	fd = send_with_socket(courier.socket, "", 1);
	if (fd < 0)
		return -1;
	set_device(fd, device);
	if (!message_send(fd, &opening, sizeof(opening), top) || !file_stat(fd, status)) {
		close(fd);
		return -1;
	}
	/* The path may have led on to another. */
	set_device(fd, status->st_dev);
	return fd;
}

bool file_is_remote(int fd)
{
	int type;

	return !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)});
}

ssize_t file_read(int fd, void *buffer, size_t size, uint64_t offset)
{
	ssize_t got = pread(fd, buffer, size, (off_t)offset);
	size_t done = 0;

	if (got >= 0 || errno != ESPIPE || !file_is_remote(fd))
		return got;
	do {
		struct courier_request request = {COURIER_READ, MIN(size - done, COURIER_MAX_READ),
						  offset + done};

		got = call(fd, request, (char *)buffer + done);
		if (got < 0)
			return -1;
		done += got;
	} while (got == COURIER_MAX_READ && done < size);
	return (ssize_t)done;
}

bool file_stat(int fd, struct stat *status)
{
	return !fstat(fd, status) &&
	       (!S_ISSOCK(status->st_mode) ||
		call(fd, (struct courier_request){COURIER_STAT, sizeof(*status), 0}, status) > 0);
}

bool file_responds(int fd)
{
	char byte;

	return !file_is_remote(fd) ||
	       call(fd, (struct courier_request){COURIER_LEND, sizeof(byte), 0}, &byte) > 0;
}

/* The courier's answer is passed on unread: a descriptor that the recorder took, it would close. */
bool file_send(int socket, const void *bytes, size_t size, int fd)
{
	if (!file_is_remote(fd))
		return message_send(socket, bytes, size, fd);

	int reply = ask(fd, (struct courier_request){.kind = COURIER_LEND});
	bool sent = message_send(socket, bytes, size, reply);

	if (reply >= 0)
		close(reply);
	return sent;
}

size_t file_receive(int socket, void *bytes, size_t capacity, int *fd)
{
	size_t size = message_receive(socket, bytes, capacity, fd);
	struct stat status;
	int reply = *fd;
	char byte;

	if (!fstat(reply, &status) && S_ISSOCK(status.st_mode)) {
		message_receive(reply, &byte, 1, fd);
		close(reply);
	}
	return size;
}
