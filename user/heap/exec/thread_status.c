#include "heap/exec/thread_status.h"

#include <string.h>

#include "heap/exec/files.h"

uint64_t take_number(const char **text, unsigned base)
{
	static const char digits[] = "0123456789abcdef";
	const char *digit;
	uint64_t number = 0;

	for (*text += strspn(*text, " \t"); (digit = memchr(digits, **text, base)); ++*text)
		number = number * base + (digit - digits);
	return number;
}

static void read_line(char *line, struct thread_status *status)
{
	char *colon = strchr(line, ':');
	const char *value;

	if (!colon)
		return;
	*colon = '\0';
	value = colon + 1;
	if (!strcmp(line, "Uid") || !strcmp(line, "Gid")) {
		uint64_t real = take_number(&value, 10);

		status->has_mixed_ids |= real != take_number(&value, 10);
	} else if (!strcmp(line, "TracerPid")) {
		status->is_traced = take_number(&value, 10);
	} else if (!strcmp(line, "Seccomp_filters")) {
		status->filters = take_number(&value, 10);
	} else if (!strcmp(line, "SigCgt")) {
		status->caught = take_number(&value, 16);
	}
}

bool thread_status_read(struct thread_status *status)
{
	int fd = file_open("/proc/thread-self/status", 0);
	char chunk[256], line[32];
	size_t length = 0;
	ssize_t size;

	*status = (struct thread_status){0};
	if (fd < 0)
		return false;
	while ((size = file_read(fd, chunk, sizeof(chunk))) > 0) {
		for (ssize_t i = 0; i < size; i++) {
			if (chunk[i] == '\n') {
				line[length] = '\0';
				length = 0;
				read_line(line, status);
			} else if (length < sizeof(line) - 1) {
				line[length++] = chunk[i];
			}
		}
	}
	file_close(fd);
	return !size;
}
