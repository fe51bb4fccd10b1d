/* Reading untrusted bytes. Each function returns false if too few are left. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "symbols/files/remote.h"

/* The recorder never maps a file, as one that shrinks would raise SIGBUS. */
static inline bool read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
	return file_read(fd, buffer, size, offset) == (ssize_t)size;
}

struct byte_reader {
	const uint8_t *next, *end;
};

static inline bool skip_bytes(struct byte_reader *reader, uint64_t size)
{
	if (size > (uint64_t)(reader->end - reader->next))
		return false;
	reader->next += size;
	return true;
}

/* A little-endian number of at most 8 bytes. */
static inline bool read_fixed(struct byte_reader *reader, size_t size, uint64_t *value)
{
	*value = 0;
	if (!skip_bytes(reader, size))
		return false;
	memcpy(value, reader->next - size, size);
	return true;
}

static inline bool read_leb128(struct byte_reader *reader, uint64_t *value)
{
	*value = 0;
	for (unsigned shift = 0; shift < 64 && reader->next < reader->end; shift += 7) {
		uint8_t byte = *reader->next++;

		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}
