#include "serve/http.h"

#include <sys/socket.h>

#include "serve/answer.h"
#include "symbols/sandbox/message.h"

#define MOST_CONNECTIONS 64U
#define REQUEST_BYTES ((size_t)32 << 10)
#define IDLE_SECONDS 10U
#define TIDY_MILLISECONDS 1000

struct http {
	struct answerer answerer;
	GQueue connections; /* the one that has gone longest without a request comes first */
};

/* A client that trickles never times out. So a new one is not refused: the stalest makes room. */
static void count_connection(void *context, struct MHD_Connection *connection,
			     void **own G_GNUC_UNUSED, enum MHD_ConnectionNotificationCode code)
{
	GQueue *connections = context;
	const union MHD_ConnectionInfo *stalest;

	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		g_queue_remove(connections, connection);
		return;
	}
	g_queue_push_tail(connections, connection);
	if (connections->length <= MOST_CONNECTIONS)
		return;
	stalest = MHD_get_connection_info(g_queue_pop_head(connections),
					  MHD_CONNECTION_INFO_CONNECTION_FD);
	shutdown(stalest->connect_fd, SHUT_RDWR);
}

/* Answers as soon as the headers are in. The library then reads no body, and closes. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version G_GNUC_UNUSED,
			      const char *body G_GNUC_UNUSED, size_t *body_size G_GNUC_UNUSED,
			      void **own G_GNUC_UNUSED)
{
	struct http *http = context;

	if (g_queue_remove(&http->connections, connection))
		g_queue_push_tail(&http->connections, connection);
	return answer_request(&http->answerer, connection, method, path);
}

void http_serve(int socket, uint64_t memory G_GNUC_UNUSED, unsigned descriptors G_GNUC_UNUSED)
{
	struct http http = {.answerer.recorder = socket};
	struct MHD_Daemon *daemon;
	int listener;
	char byte;

	if (!message_receive(socket, &byte, sizeof(byte), &listener) || listener < 0)
		return;
	daemon = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, handle, &http,
				  MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_CONNECTION,
				  count_connection, &http.connections, MHD_OPTION_CONNECTION_LIMIT,
				  2 * MOST_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
				  REQUEST_BYTES, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
				  MHD_OPTION_END);
	while (daemon &&
	       MHD_run_wait(daemon, http.answerer.snapshot ? TIDY_MILLISECONDS : -1) == MHD_YES)
		answerer_forget_old(&http.answerer);
}
