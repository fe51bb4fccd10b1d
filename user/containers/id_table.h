/* Hash tables keyed by numbers that a trace chooses. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Mixes with a random factor, so that a crafted trace cannot make its keys collide. */
guint id_hash(uint64_t id);

GHashTable *id_table_create(GDestroyNotify destroy_value);

static inline void *id_key(uint64_t id)
{
	return GSIZE_TO_POINTER(id);
}

static inline void *id_table_get(GHashTable *table, uint64_t id)
{
	return g_hash_table_lookup(table, id_key(id));
}
