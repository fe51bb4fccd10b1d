#include "trace/chunks.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "trace/reader.h"

#define MAX_STORED_BYTES (2 * CHUNK_MAX_BYTES)

struct chunk_reader {
	int fd;
	const char *name;
	uint64_t offset;
	uint32_t sequence;
	GByteArray *buffer; /* the file from `offset` on */
	size_t filled;
};

struct chunk_reader *chunk_reader_create(int fd, const char *name)
{
	struct chunk_reader *reader = g_new0(struct chunk_reader, 1);

	reader->fd = fd;
	reader->name = name;
	reader->buffer = g_byte_array_new();
	return reader;
}

void chunk_reader_destroy(struct chunk_reader *reader)
{
	if (!reader)
		return;
	g_byte_array_unref(reader->buffer);
	g_free(reader);
}

uint64_t chunk_reader_offset(const struct chunk_reader *reader)
{
	return reader->offset;
}

/* Reads until the buffer holds `size` bytes. */
static enum chunk_status fill(struct chunk_reader *reader, size_t size, bool wait, GError **error)
{
	g_byte_array_set_size(reader->buffer, MAX(size, reader->filled));
	while (reader->filled < size) {
		struct pollfd input = {.fd = reader->fd, .events = POLLIN};
		ssize_t count;

		if (poll(&input, 1, wait ? -1 : 0) <= 0 && !wait)
			return CHUNK_NOT_YET;
		count = read(reader->fd, reader->buffer->data + reader->filled,
			     size - reader->filled);
		if (!count)
			return CHUNK_FILE_ENDS;
		if (count > 0) {
			reader->filled += count;
		} else if (errno != EINTR && errno != EAGAIN) {
			g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
				    "cannot read %s: %s.", reader->name, g_strerror(errno));
			return CHUNK_FAILED;
		}
	}
	return CHUNK_FOUND;
}

static void consume(struct chunk_reader *reader)
{
	reader->offset += reader->filled;
	reader->filled = 0;
}

static enum chunk_status read_file_header(struct chunk_reader *reader, bool wait, GError **error)
{
	struct file_header header;
	enum chunk_status status = fill(reader, sizeof(header), wait, error);

	if (status == CHUNK_FAILED)
		return status;
	if (memcmp(reader->buffer->data, TRACE_MAGIC, MIN(reader->filled, sizeof(header.magic))) !=
	    0) {
		g_set_error(error, TRACE_ERROR, TRACE_ERROR_NOT_A_TRACE,
			    "%s is not an rssblame trace. `rssblame record` writes one.",
			    reader->name);
		return CHUNK_FAILED;
	}
	if (status != CHUNK_FOUND)
		return status;
	memcpy(&header, reader->buffer->data, sizeof(header));
	if (GUINT32_FROM_LE(header.version) > TRACE_VERSION) {
		g_set_error(error, TRACE_ERROR, TRACE_ERROR_VERSION,
			    "%s has trace format version %u, which is newer than this rssblame's "
			    "version %d. Upgrade rssblame to read it.",
			    reader->name, GUINT32_FROM_LE(header.version), TRACE_VERSION);
		return CHUNK_FAILED;
	}
	if (!header.version)
		return CHUNK_DAMAGED;
	consume(reader);
	return CHUNK_FOUND;
}

enum chunk_status chunk_reader_next(struct chunk_reader *reader, bool wait, struct chunk *chunk,
				    GError **error)
{
	enum chunk_status status =
		reader->offset ? CHUNK_FOUND : read_file_header(reader, wait, error);
	struct chunk_header header;

	if (status == CHUNK_FOUND)
		status = fill(reader, sizeof(header), wait, error);
	if (status != CHUNK_FOUND)
		return status;
	memcpy(&header, reader->buffer->data, sizeof(header));
	if (GUINT32_FROM_LE(header.stored_bytes) > MAX_STORED_BYTES ||
	    GUINT32_FROM_LE(header.sequence) != reader->sequence)
		return CHUNK_DAMAGED;
	status = fill(reader, sizeof(header) + GUINT32_FROM_LE(header.stored_bytes), wait, error);
	if (status != CHUNK_FOUND)
		return status;
	*chunk = (struct chunk){GUINT32_FROM_LE(header.kind), reader->offset,
				GUINT32_FROM_LE(header.crc), reader->filled, reader->buffer->data};
	if (chunk_crc(&header, reader->buffer->data + sizeof(header)) != chunk->crc)
		return CHUNK_DAMAGED;
	reader->sequence++;
	consume(reader);
	return CHUNK_FOUND;
}

static uint8_t *read_again(const struct chunk_reader *reader, const struct chunk *chunk,
			   GError **error)
{
	struct chunk_header *header = g_malloc(chunk->size);

	if (pread(reader->fd, header, chunk->size, (off_t)chunk->offset) == (ssize_t)chunk->size &&
	    sizeof(*header) + GUINT32_FROM_LE(header->stored_bytes) == chunk->size &&
	    chunk_crc(header, (uint8_t *)(header + 1)) == chunk->crc)
		return (uint8_t *)header;
	g_free(header);
	g_set_error(error, TRACE_ERROR, TRACE_ERROR_DAMAGED,
		    "%s was overwritten while it was being read. Run the command again.",
		    reader->name);
	return NULL;
}

bool chunk_inflate(const struct chunk_reader *reader, const struct chunk *chunk, GByteArray *buffer,
		   struct span *records, GError **error)
{
	g_autofree uint8_t *copy = chunk->bytes ? NULL : read_again(reader, chunk, error);
	const uint8_t *bytes = chunk->bytes ? chunk->bytes : copy;
	struct chunk_header header;
	uLongf stored = chunk->size - sizeof(header), promised, size;
	int status = Z_BUF_ERROR;

	if (!bytes)
		return false;
	memcpy(&header, bytes, sizeof(header));
	size = promised = GUINT32_FROM_LE(header.inflated_bytes);
	if (size <= CHUNK_MAX_BYTES && size <= stored * CHUNK_MAX_RATIO)
		status = uncompress(g_byte_array_set_size(buffer, size + 1)->data, &size,
				    bytes + sizeof(header), stored);
	if (status == Z_BUF_ERROR) {
		g_set_error(error, TRACE_ERROR, TRACE_ERROR_LIMIT,
			    "%s has a chunk at byte %" PRIu64 " that inflates to more than the "
			    "format allows. rssblame did not write it.",
			    reader->name, chunk->offset);
		return false;
	}
	*records = (struct span){buffer->data, buffer->data + size,
				 status != Z_OK || size != promised};
	return true;
}
