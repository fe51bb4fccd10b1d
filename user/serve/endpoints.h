/* What each path gives. */
#pragma once

#include <stdio.h>

#include "serve/snapshot.h"

struct endpoint {
	const char *path, *content_type;
	bool is_profile; /* it takes a selection, and is costly each time */
	bool (*write)(struct snapshot *snapshot, const struct selection *selection, FILE *out,
		      GError **error);
};

/* NULL, with an error that lists the paths, if there is none. */
const struct endpoint *endpoint_at(const char *path, GError **error);
