/*
 * Runs a worker without privileges. The workers are forked by a zygote process, which is itself
 * forked early, so that none has a copy of the stacks that the recorder has seen.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct sandbox {
	pid_t zygote;
	int socket;
};

struct sandbox sandbox_open(void);
void sandbox_close(struct sandbox *sandbox);

/* There is one worker at a time. Returns a socket to it, or -1. */
int sandbox_start_worker(struct sandbox *sandbox, uint64_t memory);
void sandbox_end_worker(struct sandbox *sandbox);
/* Kills the worker and starts no other. Any thread may call it. */
void sandbox_stop(struct sandbox *sandbox);
