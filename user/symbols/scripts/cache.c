#include "symbols/scripts/cache.h"

#define ROUND_BYTES (6U << 20)
#define ENTRY_BYTES 48

static GHashTable *create_table(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void script_cache_init(struct script_cache *cache, const struct symbols_sink *sink)
{
	cache->sink = sink;
	for (int kind = 0; kind < SCRIPT_KINDS; kind++) {
		cache->current[kind] = create_table();
		cache->previous[kind] = create_table();
	}
}

void script_cache_clear(struct script_cache *cache)
{
	for (int kind = 0; kind < SCRIPT_KINDS; kind++) {
		g_hash_table_unref(cache->current[kind]);
		g_hash_table_unref(cache->previous[kind]);
	}
}

void *script_cache_add(struct script_cache *cache, enum script_kind kind, uint64_t key, size_t size)
{
	void *value = g_malloc0(size);

	cache->bytes += size + ENTRY_BYTES;
	g_hash_table_insert(cache->current[kind], GSIZE_TO_POINTER(key), value);
	return value;
}

const void *script_cache_find(const struct script_cache *cache, enum script_kind kind, uint64_t key)
{
	const void *value = g_hash_table_lookup(cache->current[kind], GSIZE_TO_POINTER(key));

	return value ? value : g_hash_table_lookup(cache->previous[kind], GSIZE_TO_POINTER(key));
}

void script_cache_trim(struct script_cache *cache)
{
	if (cache->bytes >= ROUND_BYTES)
		script_cache_begin_round(cache);
}

void script_cache_begin_round(struct script_cache *cache)
{
	for (int kind = 0; kind < SCRIPT_KINDS; kind++) {
		g_hash_table_unref(cache->previous[kind]);
		cache->previous[kind] = cache->current[kind];
		cache->current[kind] = create_table();
	}
	cache->bytes = 0;
	cache->sink->invalidate(cache->sink->context);
}
