#include "symbols/files/courier.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "symbols/files/descriptors.h"
#include "symbols/sandbox/message.h"

/* More than the recorder keeps files open. Those that hang in close() count too. */
#define MAX_THREADS 8192
#define STACK_BYTES (256 << 10)
/* As the recorder's thread has, which waits for the answers. */
#define PRIORITY_BOOST 10

static atomic_uint thread_count;

static int open_file(int socket)
{
	struct courier_opening opening;
	struct stat status;
	int top, handle;

	if (!message_receive(socket, &opening, sizeof(opening), &top))
		return -1;
	if (!*opening.path)
		return open_if_regular(top, &status);
	handle = open_below(top, opening.path, opening.flags);
	close(top);
	return open_if_regular(handle, &status);
}

/* Caches can hide that it is gone. A worker would find out, at the latest in its close(). */
static void await_server(int fd)
{
	struct statx status;

	close(dup(fd));
	statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &status);
}

static void answer(int fd, struct courier_request request, int socket)
{
	struct stat status;

	if (request.kind == COURIER_STAT && !fstat(fd, &status)) {
		message_send(socket, &status, sizeof(status), -1);
	} else if (request.kind == COURIER_LEND) {
		await_server(fd);
		message_send(socket, "", 1, fd);
	} else if (request.kind == COURIER_READ && request.size <= COURIER_MAX_READ) {
		g_autofree void *bytes = g_malloc(request.size);
		ssize_t size = pread(fd, bytes, request.size, (off_t)request.offset);

		if (size > 0)
			message_send(socket, bytes, size, -1);
	}
}

static void *serve_file(void *data)
{
	int socket = GPOINTER_TO_INT(data), fd = open_file(socket);
	struct courier_request request;

	for (int reply; message_receive(socket, &request, sizeof(request), &reply); close(reply))
		if (fd >= 0)
			answer(fd, request, reply);
	close(socket);
	close(fd);
	thread_count--;
	return NULL;
}

void courier_serve(int socket)
{
	pthread_attr_t attributes;
	pthread_t thread;
	char byte;

	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - PRIORITY_BOOST);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	for (int file; message_receive(socket, &byte, 1, &file);)
		if (++thread_count > MAX_THREADS ||
		    pthread_create(&thread, &attributes, serve_file, GINT_TO_POINTER(file))) {
			thread_count--;
			close(file);
		}
}
