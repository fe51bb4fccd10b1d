/* Follows a path as far as that takes no answer from a remote file system. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct walk_end {
	int handle;   /* O_PATH, of the file; or -1 */
	dev_t remote; /* that the file is on, or that would have to be asked the way; or 0 */
};

/* It takes the arguments of open_below(). With neither a handle nor a device, there is no file. */
struct walk_end path_walk(int top, const char *path, int flags);
