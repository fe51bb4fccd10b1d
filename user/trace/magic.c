#include "trace/magic.h"

#include <string.h>
#include <unistd.h>

#include "trace/layout.h"

bool file_is_trace(int fd)
{
	struct file_header header;
	ssize_t length = pread(fd, header.magic, sizeof(header.magic), 0);

	return length > 0 && !memcmp(header.magic, TRACE_MAGIC, length);
}
