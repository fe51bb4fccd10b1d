#include "trace/layout.h"

#include <string.h>
#include <zlib.h>

#define COMPRESSION_LEVEL 2

G_STATIC_ASSERT(sizeof(struct file_header) == 12);
G_STATIC_ASSERT(sizeof(struct chunk_header) == 20);

uint32_t chunk_crc(const struct chunk_header *header, const uint8_t *stored)
{
	uLong crc = crc32(0, (const Bytef *)header, offsetof(struct chunk_header, crc));

	return crc32(crc, stored, GUINT32_FROM_LE(header->stored_bytes));
}

void file_header_append(GByteArray *file)
{
	struct file_header header = {.version = GUINT32_TO_LE(TRACE_VERSION)};

	memcpy(header.magic, TRACE_MAGIC, sizeof(header.magic));
	g_byte_array_append(file, (const uint8_t *)&header, sizeof(header));
}

void chunk_append(GByteArray *file, uint32_t kind, uint32_t sequence, const GByteArray *records)
{
	uLongf stored = compressBound(records->len);
	uint8_t *body = g_malloc0(stored);
	struct chunk_header header;

	if (compress2(body, &stored, records->data, records->len, COMPRESSION_LEVEL) != Z_OK)
		g_error("zlib is out of memory");
	stored = MAX(stored, (records->len + CHUNK_MAX_RATIO - 1) / CHUNK_MAX_RATIO);
	header = (struct chunk_header){GUINT32_TO_LE(kind), GUINT32_TO_LE(sequence),
				       GUINT32_TO_LE(stored), GUINT32_TO_LE(records->len), 0};
	header.crc = GUINT32_TO_LE(chunk_crc(&header, body));
	g_byte_array_append(file, (const uint8_t *)&header, sizeof(header));
	g_byte_array_append(file, body, stored);
	g_free(body);
}

void record_append(GByteArray *chunk, unsigned type, const void *fields, size_t length)
{
	uint8_t head[2 * VARINT_MAX_BYTES];

	g_byte_array_append(chunk, head, varint_put(varint_put(head, type), length) - head);
	g_byte_array_append(chunk, fields, length);
}
