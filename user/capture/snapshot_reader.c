#include "capture/snapshot_reader.h"

#define PREFETCHED_BYTES 4096

struct snapshot_reader {
	GHashTable *kept; /* by sender: the bytes of its last SNAPSHOT_KEPT */
};

struct snapshot_reader *snapshot_reader_create(void)
{
	struct snapshot_reader *reader = g_new0(struct snapshot_reader, 1);

	reader->kept = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_byte_array_unref);
	return reader;
}

void snapshot_reader_destroy(struct snapshot_reader *reader)
{
	g_hash_table_unref(reader->kept);
	g_free(reader);
}

/* Another CPU wrote it, and an unwinder would wait for one cache line after the other. */
static void prefetch(const struct stack_piece *piece)
{
	for (size_t i = 0; i < MIN(piece->size, PREFETCHED_BYTES); i += CACHE_LINE_BYTES)
		__builtin_prefetch(piece->bytes + i);
}

/* NULL for a repeat of another size, which a hostile program could feign with a forged hash. */
static const uint8_t *whole_bytes(struct snapshot_reader *reader,
				  const struct snapshot_event *event)
{
	const uint8_t *bytes = (const uint8_t *)(event + 1);
	uint32_t size = event->size[0] + event->size[1];
	GByteArray *kept;

	if (event->head.flags & SNAPSHOT_KEPT)
		g_hash_table_insert(reader->kept, GSIZE_TO_POINTER(event->sender),
				    g_byte_array_append(g_byte_array_new(), bytes, size));
	if (!(event->head.flags & SNAPSHOT_REPEAT))
		return bytes;
	kept = g_hash_table_lookup(reader->kept, GSIZE_TO_POINTER(event->sender));
	return kept && kept->len == size ? memcpy(kept->data, bytes, SNAPSHOT_INNER_BYTES) : NULL;
}

bool snapshot_read(struct snapshot_reader *reader, const struct snapshot_event *event,
		   struct stack_snapshot *snapshot)
{
	const uint8_t *bytes = whole_bytes(reader, event);

	if (!bytes)
		return false;
	*snapshot = (struct stack_snapshot){
		.registers = (const uint64_t *)event->registers,
		.in_syscall = event->head.flags & SNAPSHOT_IN_SYSCALL,
		.pieces = {{event->address[0], event->size[0], bytes},
			   {event->address[1], event->size[1], bytes + event->size[0]}}};
	prefetch(&snapshot->pieces[0]);
	return true;
}
