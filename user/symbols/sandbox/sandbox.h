/*
 * Runs a worker without privileges. The workers are forked by a zygote process, which is itself
 * forked early, so that none has a copy of the stacks that the recorder has seen.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct sandbox {
	pid_t zygote;
	int socket;
};

/* What a worker does. It may use that much memory, and so many descriptors. */
typedef void sandbox_job(int socket, uint64_t memory, unsigned descriptors);

/* `name` is what its processes are called. */
struct sandbox sandbox_open(const char *name, sandbox_job *job);
/* Its workers may also accept connections on a socket that they are given, and answer them. */
struct sandbox sandbox_open_server(const char *name, sandbox_job *job);
/* In place of a zygote, a process that keeps its privileges and does the work itself. */
struct sandbox sandbox_fork(const char *name, void (*serve)(int socket));
void sandbox_close(struct sandbox *sandbox);

/* There is one worker at a time. Returns a socket to it, or -1. */
int sandbox_start_worker(struct sandbox *sandbox, uint64_t memory);
void sandbox_end_worker(struct sandbox *sandbox);
/* Kills the worker and starts no other. Any thread may call it. */
void sandbox_stop(struct sandbox *sandbox);

/* Two steps of a worker's start, for the calling process. */
void offer_to_oom_killer(void);
bool drop_privileges(void);
