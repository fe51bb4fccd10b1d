/*
 * The courier is a process that waits for remote file systems in the recorder's place. A thread
 * would not do: no signal ends the wait for a FUSE daemon, and the recorder could not exit.
 *
 * Each socket that it is sent gets a thread, which holds one file until the socket is closed.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

#define COURIER_MAX_READ 65536

/* The first message, for open_below(). With an empty path, its descriptor is the file's handle. */
struct courier_opening {
	int flags;
	char path[PATH_MAX];
};

/* Each later one. Its descriptor is a socket for the answer, which is just closed on a failure. */
struct courier_request {
	enum {
		COURIER_STAT, /* for a struct stat */
		COURIER_READ, /* for the bytes */
		COURIER_LEND, /* for a byte with the file's descriptor, once its server responds */
	} kind;
	uint32_t size;
	uint64_t offset;
};

void courier_serve(int socket);
