#include "serve/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "text/error.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Other names are not looked up: that can hang, and can give an address that was not meant. */
static bool parse(const char *text, union address *address)
{
	const char *colon = strrchr(text, ':');
	g_autofree char *host = colon ? g_strndup(text, colon - text) : NULL;
	guint64 port;

	if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, G_MAXUINT16, &port, NULL))
		return false;
	if (*host == '[' && g_str_has_suffix(host, "]")) {
		host[strlen(host) - 1] = '\0';
		address->v6 =
			(struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
	}
	address->v4 = (struct sockaddr_in){.sin_family = AF_INET,
					   .sin_port = htons(port),
					   .sin_addr = {htonl(INADDR_LOOPBACK)}};
	return !*host || g_str_equal(host, "localhost") ||
	       inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

int listener_open(const char *text, GError **error)
{
	union address address = {.v6 = {0}};
	int listener;

	if (!parse(text, &address)) {
		usage_fail(error,
			   "--listen: '%s' is not an address with a port. Write it like :9470 for "
			   "this machine alone, 10.0.0.5:9470 or [::]:9470.",
			   text);
		return -1;
	}
	listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* Or a restart would have to wait for the last one's connections to time out. */
	if (listener >= 0 &&
	    !setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
	    !bind(listener, &address.any, sizeof(address)) && !listen(listener, SOMAXCONN))
		return listener;
	report_fail(error, "cannot listen on %s: %s.%s", text, g_strerror(errno),
		    errno == EADDRINUSE	     ? " Choose another port."
		    : errno == EADDRNOTAVAIL ? " Give an address that this machine has."
					     : "");
	if (listener >= 0)
		close(listener);
	return -1;
}

char *listener_address(int listener)
{
	union address address = {.v6 = {0}};
	char host[INET6_ADDRSTRLEN];

	getsockname(listener, &address.any, &(socklen_t){sizeof(address)});
	if (address.any.sa_family == AF_INET6)
		return g_strdup_printf(
			"[%s]:%u", inet_ntop(AF_INET6, &address.v6.sin6_addr, host, sizeof(host)),
			ntohs(address.v6.sin6_port));
	return g_strdup_printf("%s:%u",
			       inet_ntop(AF_INET, &address.v4.sin_addr, host, sizeof(host)),
			       ntohs(address.v4.sin_port));
}
