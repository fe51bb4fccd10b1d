#include "cli/ulimits.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static const struct {
	int cause, resource;
	char option;
	unsigned scale;
	const char *unit;
} limits[] = {
	{EMFILE, RLIMIT_NOFILE, 'n', 1, "open files"}, {EAGAIN, RLIMIT_NPROC, 'u', 1, "processes"},
	{EFBIG, RLIMIT_FSIZE, 'f', 1024, "KiB"},       {ENOMEM, RLIMIT_AS, 'v', 1024, "KiB"},
	{ENOMEM, RLIMIT_DATA, 'd', 1024, "KiB"},
};

const char *limit_hint(const char *message, char hint[LIMIT_HINT_BYTES])
{
	*hint = '\0';
	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
		size_t used = strlen(hint);
		struct rlimit limit;

		if (strstr(message, strerror(limits[i].cause)) &&
		    !getrlimit(limits[i].resource, &limit) && limit.rlim_cur != RLIM_INFINITY)
			snprintf(hint + used, LIMIT_HINT_BYTES - used,
				 " Raise `ulimit -%c`, which allows %lu %s.", limits[i].option,
				 limit.rlim_cur / limits[i].scale, limits[i].unit);
	}
	return hint;
}
