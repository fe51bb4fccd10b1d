/*
 * Runs a worker without privileges. The workers are forked by a keeper process, which is itself
 * forked early, so that none has a copy of the stacks that the recorder has seen.
 */
#pragma once

struct sandbox;

/* `work` is given its end of a datagram socket. */
struct sandbox *sandbox_create(void (*work)(int socket));
void sandbox_destroy(struct sandbox *sandbox);

/* There is one worker at a time. Returns a socket to it, or -1. */
int sandbox_start_worker(struct sandbox *sandbox);
void sandbox_end_worker(struct sandbox *sandbox);
/* Kills the worker and starts no other. Any thread may call it. */
void sandbox_stop(struct sandbox *sandbox);
