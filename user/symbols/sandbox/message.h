/* Datagrams between the recorder and a sandboxed worker, each with up to one descriptor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Makes a pair of sockets. A failure is noted as a shortage. */
bool message_connect(int ends[2]);
/* `fd` is -1 for no descriptor. */
bool message_send(int socket, const void *bytes, size_t size, int fd);
/* Returns the size, or 0 if the other side is gone. With a null `fd`, descriptors are dropped. */
size_t message_receive(int socket, void *bytes, size_t capacity, int *fd);
