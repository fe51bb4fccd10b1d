/* `--listen`: answers Prometheus and pprof from a process without privileges. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The recorder's own figures, since it began. */
struct server_counts {
	uint64_t events, lost_events, lost_stacks;
	uint64_t saves, skipped_saves; /* with --keep */
};

/* Both are called from a thread of the server's own, one call at a time. */
struct server_source {
	void *context;
	/*
	 * A whole trace of this instant, with no history and no command lines: a descriptor of a
	 * file in memory, at its start, which the caller closes. It may wait. -1 on a failure.
	 */
	int (*snapshot)(void *context);
	struct server_counts (*counts)(void *context);
};

struct server;

/*
 * Binds ADDR:PORT and forks, so create it before any thread, and before anything that it must not
 * inherit. An address that is none is a REPORT_ERROR_USAGE.
 */
struct server *server_create(const char *address, GError **error);
/* After it, the source is called no more. */
void server_destroy(struct server *server);

/* What it is bound to, such as "127.0.0.1:9470". */
const char *server_address(const struct server *server);
/* Until then, requests wait. */
void server_start(struct server *server, const struct server_source *source);
