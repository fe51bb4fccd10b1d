#include "containers/id_table.h"

guint id_hash(uint64_t id)
{
	static uint64_t factor;

	if (!factor)
		factor = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
	return id * factor >> 32;
}

static guint hash_key(const void *key)
{
	return id_hash(GPOINTER_TO_SIZE(key));
}

GHashTable *id_table_create(GDestroyNotify destroy_value)
{
	return g_hash_table_new_full(hash_key, NULL, NULL, destroy_value);
}
