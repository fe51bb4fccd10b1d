#include "report/encode/interner.h"

#include <string.h>

/* GLib's hash functions get no context, so a key carries its size. */
struct entry {
	const void *bytes;
	uint32_t size, id;
};

struct interner {
	size_t key_size;
	GHashTable *set;
	GPtrArray *entries;
};

/* FNV-1a: g_bytes_hash() collides too often on tuples of small integers. */
static guint entry_hash(const void *key)
{
	const struct entry *entry = key;
	const uint8_t *bytes = entry->bytes;
	uint32_t hash = 2166136261U;

	for (uint32_t i = 0; i < entry->size; i++)
		hash = (hash ^ bytes[i]) * 16777619U;
	return hash;
}

static gboolean entry_equal(const void *one, const void *other)
{
	const struct entry *a = one, *b = other;

	return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

struct interner *interner_create(size_t key_size)
{
	struct interner *interner = g_new(struct interner, 1);

	interner->key_size = key_size;
	interner->set = g_hash_table_new(entry_hash, entry_equal);
	interner->entries = g_ptr_array_new_with_free_func(g_free);
	return interner;
}

void interner_destroy(struct interner *interner)
{
	if (!interner)
		return;
	g_hash_table_unref(interner->set);
	g_ptr_array_unref(interner->entries);
	g_free(interner);
}

uint32_t intern(struct interner *interner, const void *key, bool *is_new)
{
	struct entry wanted = {key, interner->key_size ? interner->key_size : strlen(key) + 1, 0};
	struct entry *entry = g_hash_table_lookup(interner->set, &wanted);

	if (is_new)
		*is_new = !entry;
	if (!entry) {
		entry = g_malloc(sizeof(*entry) + wanted.size);
		*entry = (struct entry){memcpy(entry + 1, key, wanted.size), wanted.size,
					interner->entries->len};
		g_hash_table_add(interner->set, entry);
		g_ptr_array_add(interner->entries, entry);
	}
	return entry->id;
}

uint32_t interner_count(const struct interner *interner)
{
	return interner->entries->len;
}

const void *interner_key(const struct interner *interner, uint32_t id)
{
	const struct entry *entry = interner->entries->pdata[id];

	return entry->bytes;
}
