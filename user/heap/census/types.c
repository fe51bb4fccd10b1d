#include "heap/census/types.h"

#include <string.h>

#include "containers/interner.h"
#include "heap/census/rtti.h"
#include "python.h"

#define CACHE_BITS 16
#define MAX_TYPES 65536
#define PYTHON_NAME_BYTES 128
#define MOST_METATYPES 4
/* Of the collector, and of a managed dict: each comes before the object, and has this size. */
#define PYTHON_PREFIX 16
/*
 * To rule a pointer out takes a system call. After so many, one in a small block is looked up only
 * when it is met again, as any type that matters soon is.
 */
#define MOST_MISSES 100000
#define SMALL_BLOCK 4096

struct known_pointer {
	uint64_t address;
	uint32_t type;
	uint8_t prefix; /* the bytes before such a Python object */
	bool is_judged;
};

struct types {
	struct memory *memory;
	Interner *names;
	const struct image *python;
	uint64_t type_type; /* the address of PyType_Type */
	uint64_t misses;
	struct known_pointer vtables[1 << CACHE_BITS], classes[1 << CACHE_BITS];
};

/* Only PyType_Type is its own type. */
static bool find_type_type(void *context, uint64_t address, const uint64_t *words)
{
	struct types *types = context;
	uint64_t object = address - PYTHON_OBJECT_TYPE;
	char name[sizeof("type")];

	if (words[0] != object ||
	    !memory_read_text(types->memory, memory_word(types->memory, object + PYTHON_TYPE_NAME),
			      name, sizeof(name)) ||
	    !g_str_equal(name, "type"))
		return false;
	types->type_type = object;
	return true;
}

struct types *types_create(struct memory *memory)
{
	const GPtrArray *images = memory_layout(memory)->images;
	struct types *types = g_new0(struct types, 1);

	types->memory = memory;
	types->names = interner_create(0, 0);
	interner_add(types->names, "", NULL);
	for (guint i = 0; i < images->len && !types->python; i++) {
		const struct image *image = images->pdata[i];

		if (memory_search(memory, image->data, image->zeros, find_type_type, types))
			types->python = image;
	}
	return types;
}

void types_destroy(struct types *types)
{
	if (types)
		interner_destroy(types->names);
	g_free(types);
}

const struct image *types_python(const struct types *types)
{
	return types->python;
}

const char *types_name(const struct types *types, uint32_t type)
{
	return interner_key(types->names, type);
}

static uint32_t add_name(struct types *types, const char *name)
{
	return name && interner_count(types->names) < MAX_TYPES
		       ? interner_add(types->names, name, NULL)
		       : 0;
}

static struct known_pointer *slot_of(struct known_pointer *cache, uint64_t address)
{
	return &cache[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
}

static uint32_t find_by_vtable(struct types *types, uint64_t address)
{
	const struct mapping *mapping = layout_find(memory_layout(types->memory), address);
	struct known_pointer *known = slot_of(types->vtables, address);

	if (!mapping || !mapping->image)
		return 0;
	if (known->address != address) {
		g_autofree char *name = rtti_name(types->memory, address);

		*known = (struct known_pointer){address, .type = add_name(types, name)};
	}
	return known->type;
}

static bool is_class(const struct types *types, uint64_t address)
{
	for (unsigned depth = 0; depth < MOST_METATYPES; depth++) {
		address = memory_word(types->memory, address + PYTHON_OBJECT_TYPE);
		if (address == types->type_type)
			return true;
		if (!(memory_word(types->memory, address + PYTHON_TYPE_FLAGS) &
		      PYTHON_TYPE_IS_TYPE))
			return false;
	}
	return false;
}

static void judge_class(struct types *types, struct known_pointer *known)
{
	struct memory *memory = types->memory;
	char name[PYTHON_NAME_BYTES];
	uint64_t flags;

	known->is_judged = true;
	if (!is_class(types, known->address)) {
		types->misses++;
		return;
	}
	flags = memory_word(memory, known->address + PYTHON_TYPE_FLAGS);
	if (!(flags & PYTHON_TYPE_IS_READY) ||
	    !memory_read_text(memory, memory_word(memory, known->address + PYTHON_TYPE_NAME), name,
			      sizeof(name)))
		return;
	known->type = add_name(types, name);
	known->prefix = PYTHON_PREFIX *
			(!!(flags & PYTHON_TYPE_IS_COLLECTED) + !!(flags & PYTHON_TYPE_IS_MANAGED));
}

/* The low half counts. An immortal object has flags in the top quarter. */
static bool is_reference_count(uint64_t word)
{
	return (uint32_t)word && !(uint16_t)(word >> 32);
}

static uint32_t find_by_class(struct types *types, uint64_t address, unsigned prefix, uint64_t size)
{
	struct known_pointer *known = slot_of(types->classes, address);

	if (known->address != address) {
		struct known_pointer met = {.address = address};

		if (!layout_find(memory_layout(types->memory), address))
			return 0;
		if (types->misses < MOST_MISSES || size > SMALL_BLOCK || known->type)
			judge_class(types, &met);
		if (!met.type && known->type)
			return 0;
		*known = met;
	} else if (!known->is_judged) {
		judge_class(types, known);
	}
	return known->prefix == prefix ? known->type : 0;
}

uint32_t types_find(struct types *types, const uint64_t *words, uint64_t size)
{
	uint32_t type = 0;

	for (unsigned word = 0; types->python && word < TYPE_WORDS && !type; word += 2)
		if ((word + 2) * sizeof(*words) <= size && is_reference_count(words[word]) &&
		    words[word + 1] % sizeof(*words) == 0 && words[word + 1] >= PAGE_BYTES)
			type = find_by_class(types, words[word + 1], word * sizeof(*words), size);
	if (!type && words[0] % sizeof(*words) == 0 && words[0] >= PAGE_BYTES)
		type = find_by_vtable(types, words[0]);
	return type;
}
