#include "trace/layout.h"

#include <zlib.h>

G_STATIC_ASSERT(sizeof(struct file_header) == 12);
G_STATIC_ASSERT(sizeof(struct chunk_header) == 20);

uint32_t chunk_crc(const struct chunk_header *header, const uint8_t *stored)
{
	uLong crc = crc32(0, (const Bytef *)header, offsetof(struct chunk_header, crc));

	return crc32(crc, stored, GUINT32_FROM_LE(header->stored_bytes));
}

void record_append(GByteArray *chunk, unsigned type, const void *fields, size_t length)
{
	uint8_t head[2 * VARINT_MAX_BYTES];

	g_byte_array_append(chunk, head, varint_put(varint_put(head, type), length) - head);
	g_byte_array_append(chunk, fields, length);
}
