/* The sandboxed side of naming. Only here are symbol tables and DWARF read. */
#pragma once

#include <stdint.h>

/* Answers the requests of protocol.h until the socket closes. */
void worker_serve(int socket, uint64_t memory, unsigned descriptors);
