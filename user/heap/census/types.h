/* The type of a block, from its first words: a C++ object's RTTI, or a Python object's type. */
#pragma once

#include "heap/census/memory.h"

#define TYPE_WORDS 6
#define TYPE_NAME_BYTES 512

struct types *types_create(struct memory *memory);
void types_destroy(struct types *types);

/* The image that holds CPython, or NULL. */
const struct image *types_python(const struct types *types);

/* 0 for none. Only those of the TYPE_WORDS are read that lie within `size`. */
uint32_t types_find(struct types *types, const uint64_t *words, uint64_t size);
/* Empty for 0. */
const char *types_name(const struct types *types, uint32_t type);
