/* Numbers distinct keys from 0, in the order in which they first come. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct interner;

/* Keys are compared byte by byte, so they must have no padding. With size 0 they are C strings. */
struct interner *interner_create(size_t key_size);
void interner_destroy(struct interner *interner);

/* Copies a new key. `is_new` may be NULL. */
uint32_t intern(struct interner *interner, const void *key, bool *is_new);

uint32_t interner_count(const struct interner *interner);
/* Valid as long as the interner. */
const void *interner_key(const struct interner *interner, uint32_t id);
