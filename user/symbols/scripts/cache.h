/*
 * What the collector keeps of scripts, by key. When enough has gathered, the tracer is made to
 * send everything afresh. What came before is kept for one more round, for the events under way.
 */
#pragma once

#include "symbols/symbols.h"

enum script_kind {
	KIND_FUNCTION,
	KIND_SCRIPT_STACK,
	KIND_NATIVE_STACK,
	KIND_NATIVE_ID,
	KIND_JOINED_STACK,
	SCRIPT_KINDS,
};

struct script_cache {
	const struct symbols_sink *sink;
	GHashTable *current[SCRIPT_KINDS], *previous[SCRIPT_KINDS];
	size_t bytes; /* in `current` */
};

void script_cache_init(struct script_cache *cache, const struct symbols_sink *sink);
void script_cache_clear(struct script_cache *cache);

/* Room for a value, zeroed. It lasts until script_cache_trim(), or until its key comes again. */
void *script_cache_add(struct script_cache *cache, enum script_kind kind, uint64_t key,
		       size_t size);
const void *script_cache_find(const struct script_cache *cache, enum script_kind kind,
			      uint64_t key);
/* Begins a round if enough has gathered. */
void script_cache_trim(struct script_cache *cache);
void script_cache_begin_round(struct script_cache *cache);
