#include "capture/memo_writer.h"

#include <stdlib.h>
#include <string.h>

#define WORD_BYTES sizeof(uint64_t)
/* Across a wider gap, a second read costs less than a longer one. */
#define MAX_GAP 1024

G_STATIC_ASSERT(UNWIND_MAX_WORDS <= MEMO_WORDS && REGISTER_COUNT == SNAPSHOT_REGISTERS);

static int compare_addresses(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

/* An unwinder walks upwards, so they nearly always are in order. */
static void sort_words(struct unwound *unwound)
{
	for (size_t i = 1; i < unwound->word_count; i++)
		if (unwound->words[i - 1] > unwound->words[i])
			qsort(unwound->words, unwound->word_count, WORD_BYTES, compare_addresses);
}

static bool read_word(const struct stack_snapshot *snapshot, uint64_t address, uint64_t *word)
{
	for (size_t i = 0; i < G_N_ELEMENTS(snapshot->pieces); i++) {
		const struct stack_piece *piece = &snapshot->pieces[i];

		if (piece->size >= WORD_BYTES &&
		    address - piece->address <= piece->size - WORD_BYTES) {
			memcpy(word, piece->bytes + (address - piece->address), WORD_BYTES);
			return true;
		}
	}
	return false;
}

static bool fits_span(const struct memo_span *span, uint64_t address)
{
	return span && span->word_count < MEMO_SPAN_WORDS &&
	       address < span->address + span->size + MAX_GAP &&
	       address / MEMO_SPAN_BYTES == span->address / MEMO_SPAN_BYTES;
}

/* Lays the words out in spans, and hashes them as hash_span() in bpf/stacks.h does. */
static bool add_words(struct memo_shape *shape, const struct stack_snapshot *snapshot,
		      const struct unwound *unwound, __u64 *hash)
{
	struct memo_span *span = NULL;

	for (size_t i = 0; i < unwound->word_count; i++) {
		uint64_t address = unwound->words[i], word;

		if (!fits_span(span, address)) {
			if (shape->span_count == MEMO_SPANS)
				return false;
			span = &shape->spans[shape->span_count++];
			*span = (struct memo_span){.address = address, .first_word = i};
			*hash = memo_mix(*hash, address);
		}
		if (!read_word(snapshot, address, &word))
			return false;
		shape->words[i] = address - span->address;
		span->size = shape->words[i] + WORD_BYTES;
		span->word_count++;
		*hash = memo_mix(*hash + shape->words[i], word);
	}
	return true;
}

static bool same_shape(const struct memo_shape *a, const struct memo_shape *b, size_t word_count)
{
	return a->site == b->site && a->register_mask == b->register_mask &&
	       a->span_count == b->span_count &&
	       !memcmp(a->spans, b->spans, a->span_count * sizeof(a->spans[0])) &&
	       !memcmp(a->words, b->words, word_count * sizeof(a->words[0]));
}

/* The ways of a set take turns to make room, so a shape in use is back within a few misses. */
static void store_shape(struct memo_shape *table, const struct memo_shape *shape, size_t word_count)
{
	struct memo_shape *set = &table[memo_set(shape->site, MEMO_SHAPES, MEMO_SHAPE_WAYS)], *way;

	for (way = set; way < set + MEMO_SHAPE_WAYS; way++)
		if (same_shape(way, shape, word_count))
			return;
	way = &set[set->turn++ % MEMO_SHAPE_WAYS];
	way->site = shape->site;
	way->register_mask = shape->register_mask;
	way->span_count = shape->span_count;
	memcpy(way->spans, shape->spans, shape->span_count * sizeof(shape->spans[0]));
	memcpy(way->words, shape->words, word_count * sizeof(shape->words[0]));
}

static void store_stack(struct memo_stack *table, uint64_t hash, uint32_t stack)
{
	struct memo_stack *set = &table[memo_set(hash, MEMO_STACKS, MEMO_STACK_WAYS)];

	for (int way = 0; way < MEMO_STACK_WAYS; way++)
		if (set[way].check == hash + stack)
			return;
	memmove(set + 1, set, (MEMO_STACK_WAYS - 1) * sizeof(*set));
	*set = (struct memo_stack){.check = hash + stack, .stack = stack};
}

void memo_publish(struct memo_tables tables, uint64_t code, const struct stack_snapshot *snapshot,
		  struct unwound *unwound, uint32_t stack)
{
	const uint64_t *registers = snapshot->registers;
	struct memo_shape shape;
	__u64 hash;

	shape.site = memo_site(code, registers[REGISTER_IP], registers[REGISTER_SP],
			       snapshot->in_syscall);
	shape.register_mask = unwound->register_mask;
	shape.span_count = 0;
	hash = memo_mix(shape.site, shape.register_mask);
	for (int i = 0; shape.register_mask && i < REGISTER_COUNT; i++)
		hash = memo_mix(hash, registers[i] * ((shape.register_mask >> i) & 1));
	sort_words(unwound);
	if (!add_words(&shape, snapshot, unwound, &hash))
		return;
	store_shape(tables.shapes, &shape, unwound->word_count);
	store_stack(tables.stacks, hash, stack);
}
