#include "symbols/sandbox/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "symbols/files/descriptors.h"

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

bool message_connect(int ends[2])
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
		return true;
	shortage_note(errno);
	return false;
}

bool message_send(int socket, const void *bytes, size_t size, int fd)
{
	struct iovec data = {(void *)bytes, size};
	union control control = {.space = {0}};
	struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};

	if (fd >= 0) {
		control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(fd)),
						  .cmsg_level = SOL_SOCKET,
						  .cmsg_type = SCM_RIGHTS};
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

size_t message_receive(int socket, void *bytes, size_t capacity, int *fd)
{
	struct iovec data = {bytes, capacity};
	union control control;
	struct msghdr message = {.msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd ? sizeof(control) : 0};
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	if (fd) {
		*fd = -1;
		if (size > 0 && message.msg_controllen)
			memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	}
	return size > 0 ? size : 0;
}
