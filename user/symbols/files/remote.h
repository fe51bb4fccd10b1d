/*
 * Reads files whose file system may never answer, such as NFS or FUSE. Even a close() can hang
 * there, so the recorder's descriptor of such a file is a socket to the courier.
 *
 * A device that lets a call wait for a second is down: all calls for it fail at once, until that
 * one has returned. A descriptor that has failed in this way fails for good, so a check after some
 * reads tells whether all of them counted. Any thread may call these, between the start and the
 * stop.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Forks the courier, so it comes before any thread. */
void remote_start(void);
void remote_stop(void);
bool remote_is_started(void);

/*
 * As open_if_regular() of open_below(), or of `top` itself if the path is empty. `device` is the
 * one that may keep it waiting.
 */
int remote_open(dev_t device, int top, const char *path, int flags, struct stat *status);

bool remote_is_down(dev_t device);
/* The first device that was down for this thread since its last call, or 0. */
dev_t remote_take_failure(void);

/* The rest take local files too. */

bool file_is_remote(int fd);
ssize_t file_read(int fd, void *buffer, size_t size, uint64_t offset);
bool file_stat(int fd, struct stat *status);
/* Asks the file's server, if it has one. */
bool file_responds(int fd);

/* As message_send() and message_receive(), but the worker gets the file itself, which it can map.
 */
bool file_send(int socket, const void *bytes, size_t size, int fd);
size_t file_receive(int socket, void *bytes, size_t capacity, int *fd);
