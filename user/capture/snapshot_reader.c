#include "capture/snapshot_reader.h"

#define PREFETCHED_BYTES 4096
/* A copy that grew in vain costs as much credit as this many cut stacks earn. */
#define COST_OF_WASTE 8
#define FIRST_CREDIT (32 * COST_OF_WASTE)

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
	uint32_t size = snapshot_size(event);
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
	*snapshot =
		(struct stack_snapshot){.registers = (const uint64_t *)event->registers,
					.in_syscall = event->head.flags & SNAPSHOT_IN_SYSCALL,
					.go = event->go[GO_GOROUTINE].address ? event->go : NULL};
	for (size_t i = 0; i < STACK_PIECES; i++) {
		const struct piece_extent *piece = &event->pieces[i];

		snapshot->pieces[i] = (struct stack_piece){piece->address, piece->size, bytes,
							   piece->rest, piece->has_top};
		bytes += piece->size;
	}
	prefetch(&snapshot->pieces[0]);
	return true;
}

/* Whether the unwinder read a word that a copy of the default size would have lacked. */
static bool needed_growth(const struct stack_snapshot *snapshot, const struct unwound *unwound)
{
	const uint64_t tail = DEFAULT_STACK_SIZE / TAIL_SHARE;

	for (size_t use = 0; use < STACK_PIECES; use++) {
		const struct stack_piece *piece = &snapshot->pieces[use];
		uint64_t spared = use == PIECE_CURRENT && piece->has_top ? tail : 0;

		for (size_t i = 0; i < unwound->input_count; i++) {
			uint64_t offset = unwound->inputs[i] - piece->address;

			if (offset >= DEFAULT_STACK_SIZE - spared && offset < piece->size &&
			    piece->size - offset > spared)
				return true;
		}
	}
	return false;
}

void snapshot_review(struct stack_credit *credits, const struct snapshot_event *event,
		     const struct stack_snapshot *snapshot, struct unwound *unwound)
{
	struct stack_credit *entry = &credits[event->head.tid % STACK_CREDITS];
	bool is_grown = event->head.flags & SNAPSHOT_GROWN;
	int credit = entry->tid == event->head.tid ? entry->credit : is_grown ? FIRST_CREDIT : 0;

	if ((event->head.flags & SNAPSHOT_HELD_BACK) &&
	    (unwound->truncated == CUT_SIZE || unwound->truncated == CUT_MAXIMUM)) {
		unwound->repeatable = false;
		credit++;
	} else if (!is_grown) {
		return;
	} else if (!unwound->truncated && needed_growth(snapshot, unwound)) {
		credit = FIRST_CREDIT;
	} else if (!(event->head.flags & SNAPSHOT_REPEAT) || !unwound->repeatable) {
		/* A loop pays once, however late we come to it. */
		credit -= COST_OF_WASTE;
	}
	*entry = (struct stack_credit){event->head.tid,
				       CLAMP(credit, 1 - COST_OF_WASTE, FIRST_CREDIT)};
}
