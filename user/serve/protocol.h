/*
 * Between the recorder and the serving process. The recorder first sends the listening socket. Then
 * it answers any message with a snapshot's descriptor and this note. It reads nothing else from
 * there.
 */
#pragma once

#include "serve/server.h"

struct snapshot_note {
	struct server_counts counts;
	uint64_t resident_bytes;   /* of the recorder */
	int64_t cpu_microseconds;  /* the same */
	int64_t rest_microseconds; /* until it will make another */
};
