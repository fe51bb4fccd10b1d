/*
 * Open addressing, with the entries side by side in blocks. Reports spend most of their time here,
 * and take twice as long with a GHashTable and an allocation for each entry.
 */
#include "containers/interner.h"

#include <string.h>

#include "containers/id_table.h"

#define FIRST_BLOCK_BITS 4
#define WORD sizeof(uint32_t)

struct slot {
	uint32_t hash, number; /* an id plus 1, or 0 */
};

/* An entry is a value, and then a key or a pointer to a string. Each block is twice the last. */
struct interner {
	size_t key_size, value_size, entry_size;
	uint32_t count, mask;
	struct slot *slots;
	char *blocks[32 - FIRST_BLOCK_BITS];
};

static size_t aligned(size_t size)
{
	return (size + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
}

struct interner *interner_create(size_t key_size, size_t value_size)
{
	struct interner interner = {
		.key_size = key_size,
		.value_size = aligned(value_size),
		.entry_size = aligned(value_size) + (key_size ? aligned(key_size) : sizeof(char *)),
	};

	g_assert(key_size % WORD == 0);
	return g_memdup2(&interner, sizeof(interner));
}

void interner_destroy(struct interner *interner)
{
	if (!interner)
		return;
	for (uint32_t id = 0; !interner->key_size && id < interner->count; id++)
		g_free((void *)interner_key(interner, id));
	for (char **block = interner->blocks; *block; block++)
		g_free(*block);
	g_free(interner->slots);
	g_free(interner);
}

uint32_t interner_count(const struct interner *interner)
{
	return interner->count;
}

static unsigned block_of(uint32_t id)
{
	return g_bit_storage((id >> FIRST_BLOCK_BITS) + 1) - 1;
}

void *interner_value(const struct interner *interner, uint32_t id)
{
	unsigned block = block_of(id);
	uint32_t first = ((1U << block) - 1) << FIRST_BLOCK_BITS;

	return interner->blocks[block] + (id - first) * interner->entry_size;
}

const void *interner_key(const struct interner *interner, uint32_t id)
{
	const char *key = (char *)interner_value(interner, id) + interner->value_size;

	return interner->key_size ? key : *(const char *const *)key;
}

static uint32_t hash_of(const struct interner *interner, const char *key)
{
	uint64_t hash = interner->key_size ? 0 : g_str_hash(key);
	uint64_t word;

	/* An odd 32-bit word at the start, and then two at a time. */
	if (interner->key_size % sizeof(word))
		memcpy(&hash, key, WORD);
	for (size_t at = interner->key_size % sizeof(word); at < interner->key_size;
	     at += sizeof(word)) {
		memcpy(&word, key + at, sizeof(word));
		hash = (hash << 23 | hash >> 41) * UINT64_C(0x9e3779b97f4a7c15) + word;
	}
	return id_hash(hash);
}

/* The slot of `key`, or the free one where it belongs. With NULL, the latter. */
static struct slot *find_slot(const struct interner *interner, uint32_t hash, const void *key)
{
	for (uint32_t at = hash;; at++) {
		struct slot *slot = &interner->slots[at & interner->mask];
		const void *other = slot->number && slot->hash == hash && key
					    ? interner_key(interner, slot->number - 1)
					    : NULL;

		if (!slot->number ||
		    (other && !(interner->key_size ? memcmp(key, other, interner->key_size)
						   : strcmp(key, other))))
			return slot;
	}
}

static void grow(struct interner *interner)
{
	g_autofree struct slot *old = interner->slots;
	size_t count = old ? (size_t)interner->mask + 1 : 0;

	interner->mask = MAX(2 * count, 4 << FIRST_BLOCK_BITS) - 1;
	interner->slots = g_new0(struct slot, (size_t)interner->mask + 1);
	for (size_t i = 0; i < count; i++)
		if (old[i].number)
			*find_slot(interner, old[i].hash, NULL) = old[i];
}

static void append(struct interner *interner, const void *key)
{
	unsigned block = block_of(interner->count);
	char *entry;

	if (!interner->blocks[block])
		interner->blocks[block] =
			g_malloc(interner->entry_size << (block + FIRST_BLOCK_BITS));
	entry = memset(interner_value(interner, interner->count++), 0, interner->value_size);
	if (interner->key_size)
		memcpy(entry + interner->value_size, key, interner->key_size);
	else
		*(char **)(entry + interner->value_size) = g_strdup(key);
}

uint32_t interner_add(struct interner *interner, const void *key, bool *is_new)
{
	uint32_t hash = hash_of(interner, key);
	struct slot *slot;

	if (interner->count >= interner->mask / 2)
		grow(interner);
	slot = find_slot(interner, hash, key);
	if (is_new)
		*is_new = !slot->number;
	if (!slot->number) {
		append(interner, key);
		*slot = (struct slot){hash, interner->count};
	}
	return slot->number - 1;
}
