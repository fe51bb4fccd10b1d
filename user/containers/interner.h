/* Numbers distinct keys from 0, in the order of their arrival, and keeps a value for each. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct interner Interner;

/*
 * Keys are compared byte by byte, so they must have no padding, and a size that is a multiple of
 * 4. With `key_size` 0 they are C strings. A value starts as zeros, and `value_size` may be 0.
 */
struct interner *interner_create(size_t key_size, size_t value_size);
void interner_destroy(struct interner *interner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Interner, interner_destroy)

/* Copies a new key. `is_new` may be NULL. */
uint32_t interner_add(struct interner *interner, const void *key, bool *is_new);

uint32_t interner_count(const struct interner *interner);
/* Both are valid as long as the interner. */
const void *interner_key(const struct interner *interner, uint32_t id);
void *interner_value(const struct interner *interner, uint32_t id);

/* The value of a key, which is added if need be. */
static inline void *interner_get(struct interner *interner, const void *key, bool *is_new)
{
	return interner_value(interner, interner_add(interner, key, is_new));
}
