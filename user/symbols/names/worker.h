/* The sandboxed side of naming. Only here are symbol tables and DWARF read. */
#pragma once

/* Answers the requests of protocol.h until the socket closes. */
void worker_serve(int socket);
