/* A new version of a trace, under the old one's name. Unlike a recording, it leaves no NAME.old. */
#pragma once

#include "trace/amendment.h"

/* Whether `path` may be replaced: it is the amendment's original, and no recorder has it. */
bool replacement_check(const char *path, const struct amendment *amendment, GError **error);
/* At once or not at all, and with the same owner and access. */
bool replacement_write(const char *path, struct amendment *amendment, GError **error);

/* Gives `fd` the owner, group, mode and ACL of `model`. If it cannot, `fd` stays private. */
bool copy_access(int model, int fd);
