/*
 * Reads the ring through a window. libbpf's reader maps the whole ring twice, and all of that
 * counts as RSS, for which the OOM killer would take the recorder before the program that it
 * traces.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct ring;

/* NULL with errno set. `fd` stays the caller's. */
struct ring *ring_create(int fd, size_t size);
void ring_destroy(struct ring *ring);

const void *ring_first_page(const struct ring *ring);

/* The next record, which stays in place until ring_release(). NULL if none is ready. */
const void *ring_peek(struct ring *ring, size_t *size);
void ring_release(struct ring *ring);
/* The errno of a window that could not be mapped, or 0. */
int ring_failure(const struct ring *ring);
