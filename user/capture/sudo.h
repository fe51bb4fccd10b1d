/* The user who ran sudo. A command runs as that user, and the trace is that user's. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct sudo_user {
	uid_t uid;
	gid_t gid;
};

/* False unless we are root, and sudo's variables name a user. */
bool sudo_user(struct sudo_user *user);
