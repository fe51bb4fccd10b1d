/* A catalog's records as plain numbers, and the ids in them and in changes. */
#pragma once

#include "trace/layout.h"

#define ENTRY_MAX_NUMBERS (2 + 3 * LOCATION_MAX_LINES)
#define ENTRY_MAX_BYTES (ENTRY_MAX_NUMBERS * VARINT_MAX_BYTES)

/* Some places among a record's numbers. */
enum { HEADER_WALL_TIME = 1, HEADER_TARGET = 2, HEADER_LENGTHS = 5 };
enum { LOCATION_NUMBER = 2 };
enum { CENSUS_PROCESS, CENSUS_SPACE, CENSUS_TIME };

/* Any record but a string. Unlike a file, it has a stack's parent as an id. */
struct catalog_entry {
	enum catalog_type type;
	size_t count;
	uint64_t numbers[ENTRY_MAX_NUMBERS];
};

void entry_decode(struct catalog_entry *entry, enum catalog_type type, struct span fields);
/* Returns the length, which is at most ENTRY_MAX_BYTES. */
size_t numbers_encode(const uint64_t *numbers, size_t count, uint8_t *bytes);

/* Gives the id that takes the place of one that is not 0. */
typedef uint32_t id_mapper(void *context, enum catalog_type type, uint32_t id);

void entry_map_ids(struct catalog_entry *entry, id_mapper *map, void *context);
void change_map_ids(struct change *change, id_mapper *map, void *context);
