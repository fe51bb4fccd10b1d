/* Takes a file or a pipe apart into checked chunks. Private to this folder. */
#pragma once

#include "trace/layout.h"

struct chunk {
	enum chunk_kind kind;
	uint64_t offset; /* in the file */
	uint32_t crc;
	size_t size;	      /* with its header */
	const uint8_t *bytes; /* from its header on; NULL where it is to be read again */
};

enum chunk_status {
	CHUNK_FOUND,
	CHUNK_NOT_YET, /* a pipe has no more for now */
	CHUNK_FILE_ENDS,
	CHUNK_DAMAGED,
	CHUNK_FAILED, /* with an error */
};

struct chunk_reader;

/* `fd` and `name` stay the caller's. */
struct chunk_reader *chunk_reader_create(int fd, const char *name);
void chunk_reader_destroy(struct chunk_reader *reader);

/* The chunk's bytes are valid until the next call. */
enum chunk_status chunk_reader_next(struct chunk_reader *reader, bool wait, struct chunk *chunk,
				    GError **error);
/* The size of the file's header and of the chunks found so far. */
uint64_t chunk_reader_offset(const struct chunk_reader *reader);

/* Inflates a chunk into `buffer`, which it resizes. */
bool chunk_inflate(const struct chunk_reader *reader, const struct chunk *chunk, GByteArray *buffer,
		   struct span *records, GError **error);
